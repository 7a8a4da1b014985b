//! Starts runs, for a person's command and for atta's own schedules.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Result, bail};
use atta_bus::{Journal, RunKey, Sender};
use atta_config::{Config, Release};
use atta_flow::features::investigation;
use atta_flow::model::ReleaseId;
use atta_flow::model::RunId;
use atta_flow::run::Run;
use atta_text::{Language, english};
use atta_wire::command::Action;
use atta_wire::query::Kind as Query;
use atta_wire::{Claim, Problem, ReadTicket, Started, Task};

use crate::bug_report::investigations;
use crate::known_secrets::known_secrets;
use crate::releases;
use crate::repo_client::RepoClient;

pub const DEFAULT_FLOW: &str = "relay";

/// Returns the flow that works on the tracker's tickets.
pub fn ticket_flow(config: &Config) -> &str {
    config.tracker.flow.as_deref().unwrap_or("resolve")
}

/// Returns the flow that a person has `named`, or else the one that the ticket's label asks for, or else `default`.
pub fn choose_flow(named: Option<&str>, read: &ReadTicket, default: &str) -> String {
    named.or(Some(read.flow.as_str()).filter(|flow| !flow.is_empty())).unwrap_or(default).to_owned()
}

/// The result of a start. Both variants hold the run that now has the id.
pub enum Start {
    New(Journal),
    /// Another process started a run with this id first.
    IdTaken(Journal),
}

impl Start {
    pub fn into_journal(self) -> Journal {
        let (Self::New(journal) | Self::IdTaken(journal)) = self;
        journal
    }
}

/// Says whether this colony can start a new run for a ticket.
pub(crate) enum TicketUse {
    Free { next_run: String },
    TakenBy(Box<Run>),
}

/// Returns true for a URL, a number such as `#12`, and a key such as `SHOP-12`.
pub fn names_ticket(word: &str) -> bool {
    let is_number = word.trim_start_matches('#').parse::<u64>().is_ok();
    word.contains("://") || is_number || atta_connectors::tracker::issue_key(word).is_some()
}

impl RepoClient {
    /// Starts a run. A refusal is an error, unless a run with this id really exists.
    pub async fn start(&self, sender: Sender, started: Started) -> Result<Start> {
        let mut journal = Journal::new(RunKey::new(&self.repo, &started.id));
        let refusal = match self.command(sender, &journal.key, 0, Action::Start(started)).await {
            Ok(()) => None,
            Err(error) => Some(error.downcast::<Problem>()?),
        };
        match (self.bus.catch_up(&mut journal).await?, refusal) {
            (true, None) => Ok(Start::New(journal)),
            (true, Some(_)) => Ok(Start::IdTaken(journal)),
            (false, Some(refusal)) => Err(refusal.into()),
            (false, None) => bail!("the engine accepted run {}, but it has no log", journal.key.run),
        }
    }

    pub(crate) async fn read_ticket(&self, url: &str) -> Result<(ReadTicket, TicketUse)> {
        let read = self.read_task(Query::Ticket(url.to_owned())).await?;
        let id = read.task.as_ref().and_then(|task| task.ticket()).map_or("", |ticket| &ticket.id);
        let (latest, next) = self.bus.runs_of_ticket(&self.repo, id).await?;
        let usage = match latest.filter(Run::is_unfinished) {
            Some(run) => TicketUse::TakenBy(Box::new(run)),
            None => TicketUse::Free { next_run: next.run.into() },
        };
        Ok((read, usage))
    }

    /// Reads a ticket and returns it with the id of its next run. It fails if an unfinished run has the ticket.
    pub async fn read_free_ticket(&self, url: &str) -> Result<(ReadTicket, String)> {
        match self.read_ticket(url).await? {
            (read, TicketUse::Free { next_run }) => Ok((read, next_run)),
            (_, TicketUse::TakenBy(run)) => {
                let hint = english!("start_run.ticket_taken_hint", id = run.header.id);
                Err(Problem::new(
                    english!("start_run.ticket_taken", id = run.header.id, state = run.state().word()),
                    hint,
                )
                .into())
            }
        }
    }

    /// Starts a run from Markdown or from a ticket's URL, number or key alone. The flow `investigate` takes no Markdown.
    ///
    /// A run from Markdown gets the id `own_id`, so a repeated call starts no second one. An empty `base` is the usual one.
    pub async fn start_on_base(
        &self,
        sender: Sender,
        text: &str,
        flow: Option<&str>,
        base: &str,
        own_id: &str,
    ) -> Result<Run> {
        let word = Some(text.trim()).filter(|text| !text.contains(char::is_whitespace));
        let (read, id) = match (word.filter(|word| names_ticket(word)), flow == Some(investigation::FLOW)) {
            (Some(url), true) => {
                return self.investigate(sender, self.read_task(Query::BugReport(url.to_owned())).await?, base).await;
            }
            (None, true) => bail!(Problem::new(
                english!("start_run.investigation_needs_ticket"),
                english!("start_run.investigation_needs_ticket_hint")
            )),
            (Some(url), false) => self.read_free_ticket(url).await?,
            (None, false) if word.is_some_and(|word| word.is_ascii() && word.contains(['/', '.'])) => {
                bail!(Problem::new(
                    english!("start_run.file_name_as_task"),
                    english!("start_run.file_name_as_task_hint")
                ))
            }
            (None, false) => {
                let (task, notes) = atta_flow::task::parse(text.as_bytes())?;
                (ReadTicket { task: Some(task), notes, ..ReadTicket::default() }, own_id.to_owned())
            }
        };
        self.start_read(sender, id, &choose_flow(flow, &read, DEFAULT_FLOW), read, base).await
    }

    /// Returns the unfinished investigation of this report, or starts one.
    pub async fn investigate(&self, sender: Sender, read: ReadTicket, base: &str) -> Result<Run> {
        let task = read.task.as_ref();
        let url = task.and_then(Task::bug_report).map(|report| &report.source).filter(|source| source.contains('/'));
        let source = url.or(task.map(|task| &task.body)).map_or("", String::as_str);
        match investigations(&self.bus, &self.repo, source).await? {
            (Some(run), _) if run.is_unfinished() => Ok(run),
            (_, next) => self.start_read(sender, next.run.into(), investigation::FLOW, read, base).await,
        }
    }

    async fn start_read(&self, sender: Sender, id: String, flow: &str, read: ReadTicket, base: &str) -> Result<Run> {
        let (mut started, release) = self.draft(id, read.task.unwrap_or_default(), flow, base).await?;
        mask_task(&mut started, &release, None);
        started.notes.splice(..0, read.notes.into_iter().map(Into::into));
        self.claim(&started, &release, false).await?;
        Ok(self.start(sender, started).await?.into_journal().into_run()?)
    }

    /// Claims the run's ticket on the tracker, if the run will change the code. It fails if another colony has the ticket.
    pub async fn claim(&self, started: &Started, release: &Release, take_over: bool) -> Result<()> {
        let Some(task) = started.task.as_ref().filter(|task| task.ticket().is_some()) else { return Ok(()) };
        if release.plan(&started.flow)?.changes_code() {
            let (run, flow, language) =
                (started.id.clone(), started.flow.clone(), Language::of(task).code().to_owned());
            self.ask(Query::Claim(Claim { ticket: task.ticket().cloned(), run, flow, language, take_over })).await?;
        }
        Ok(())
    }

    /// Fetches the base, pins a release and builds the event that would start the run. It starts nothing.
    pub async fn draft(&self, id: impl Into<RunId>, task: Task, flow: &str, base: &str) -> Result<(Started, Release)> {
        let id: RunId = id.into();
        let prepared = self.prepare(flow, base, Some((&id, &task)), &self.track).await?;
        let earlier = match task.ticket() {
            Some(ticket) => self.bus.runs_of_ticket(&self.repo, &ticket.id).await?.0,
            None => None,
        };
        let release = releases::load(&self.bus, &ReleaseId::from(&prepared.release)).await?;
        let started = Started {
            branch: release.config.branch_for(&id, task.ticket().map(|ticket| ticket.id.as_str()), &task.title),
            id: id.into(),
            repo: self.repo.to_string(),
            flow: flow.to_lowercase(),
            track: prepared.track,
            draw: prepared.draw,
            canary_workers: prepared.canary_workers,
            earlier_usd: earlier.as_ref().map_or(0.0, |run| run.header.earlier.usd + run.spent_usd()),
            earlier_sessions: earlier.map_or(0, |run| run.header.earlier.sessions + run.sessions().count() as u32),
            pool: self.pool.clone(),
            release: prepared.release,
            task: Some(Task {
                language: prepared.language,
                attachments: [&task.attachments[..], &prepared.attachments].concat(),
                unread: [&task.unread[..], &prepared.unread].concat(),
                facts: [&task.facts[..], &prepared.facts].concat(),
                ..task
            }),
            base: prepared.base,
            requester: self.requester.clone(),
            notes: prepared.notes.into_iter().chain(prepared.unread.into_iter().map(Into::into)).collect(),
            ..Started::default()
        };
        Ok((started, release))
    }
}

/// Masks the secrets in a task, so that they reach neither the broker nor the branch's name.
pub fn mask_task(started: &mut Started, release: &Release, checkout: Option<&Path>) {
    let (secrets, Some(task)) = (known_secrets(&release.config, checkout).and_logins(), &mut started.task) else {
        return;
    };
    if let Cow::Owned(body) = secrets.mask(&task.body) {
        task.body = body;
        task.criteria.iter_mut().chain([&mut task.title]).for_each(|text| secrets.mask_in_place(text));
        started.branch = release.config.branch_for(
            &RunId::from(&started.id),
            task.ticket().map(|ticket| ticket.id.as_str()),
            &task.title,
        );
        started.notes.push(english!("start_run.secret_masked").into());
    }
}
