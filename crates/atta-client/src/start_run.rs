//! How a run comes to start, whether a command or the loop starts it.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Result, bail};
use atta_bus::{Bus, Journal, RunKey, Source, random_id};
use atta_config::Release;
use atta_flow::features::investigation;
use atta_flow::run::Run;
use atta_wire::command::Action;
use atta_wire::query::Kind as Query;
use atta_wire::query_result::Kind as Answer;
use atta_wire::{Command, Message, Prepare, Prepared, Problem, ReadTicket, ReleaseFiles, Started, Task};

pub struct RepoClient {
    pub bus: Bus,
    pub repo: String,
    pub pool: String,
    /// Of whoever asks. On the stable one, each run's is drawn.
    pub track: String,
    pub requester: String,
}

impl RepoClient {
    /// `halt` is the number of the halt that the person has seen.
    pub async fn command(&self, source: Source, key: &RunKey, halt: u32, action: Action) -> Result<()> {
        let command =
            Command { id: random_id(16), by: self.requester.clone(), halt, action: Some(action), ..Command::default() };
        self.bus.command(source, key, command).await
    }

    /// `None` if its id has been taken meanwhile.
    pub async fn start(&self, source: Source, started: Started) -> Result<Option<Run>> {
        let mut journal = Journal::new(RunKey::new(&self.repo, &started.id));
        match self.command(source, &journal.key, 0, Action::Start(started)).await {
            Err(error) if error.is::<Problem>() => Ok(None),
            Err(error) => Err(error),
            Ok(_) => Ok(self.bus.catch_up(&mut journal).await?.then_some(journal.run)),
        }
    }

    pub async fn ask(&self, query: Query) -> Result<Option<Answer>> {
        self.bus.query(Some(&self.pool), &self.repo, query).await
    }

    /// Without a `run` to draw for, it is on `track`.
    pub async fn prepare(&self, flow: &str, base: &str, run: &str, track: &str) -> Result<Prepared> {
        match self
            .ask(Query::Prepare(Prepare {
                flow: flow.to_lowercase(),
                base: base.to_owned(),
                run: run.to_owned(),
                track: track.to_owned(),
            }))
            .await?
        {
            Some(Answer::Prepared(prepared)) => Ok(prepared),
            _ => bail!("the edge gave no release"),
        }
    }

    /// For a query whose answer is a task.
    pub async fn read(&self, query: Query) -> Result<ReadTicket> {
        let Some(Answer::Ticket(read)) = self.ask(query).await? else { bail!("the edge gave no task") };
        Ok(read)
    }

    /// With the id of its next run.
    pub async fn ticket(&self, url: &str) -> Result<(ReadTicket, String)> {
        let read = self.read(Query::Ticket(url.to_owned())).await?;
        let id = read.task.as_ref().and_then(|task| task.ticket.as_ref()).map_or("", |ticket| &ticket.id);
        let (latest, next) = self.bus.runs_of_ticket(&self.repo, id).await?;
        match latest.filter(Run::is_unfinished) {
            Some(run) => {
                let hint = format!("carry that on, or `atta cancel {}` first", run.id);
                Err(Problem::new(format!("run {} has this ticket, and is {}", run.id, run.state().word()), hint).into())
            }
            None => Ok((read, next.run)),
        }
    }

    /// `task` is Markdown, or a ticket's URL alone. For the flow `investigate` it has to be a URL.
    pub async fn open(&self, source: Source, task: &str, flow: &str) -> Result<Run> {
        let url = Some(task.trim()).filter(|text| text.contains("://") && !text.contains(char::is_whitespace));
        let (read, id) = match (url, flow == investigation::FLOW) {
            (Some(url), true) => {
                let read = self.read(Query::Case(url.to_owned())).await?;
                let source = read.task.iter().flat_map(|task| &task.case).next().map_or(url, |case| &case.source);
                match crate::bug_report::investigations(&self.bus, &self.repo, source).await? {
                    (Some(run), _) if run.is_unfinished() => return Ok(run),
                    (_, next) => (read, next.run),
                }
            }
            (None, true) => {
                return Err(
                    Problem::new("an investigation starts from a ticket", "give its URL, and nothing else").into()
                );
            }
            (Some(url), false) => self.ticket(url).await?,
            (None, false)
                if task.trim().is_ascii() && task.contains(['/', '.']) && task.split_whitespace().count() == 1 =>
            {
                return Err(Problem::new(
                    "this is a file's name, and no task",
                    "give the task's text, or a ticket's URL",
                )
                .into());
            }
            (None, false) => atta_flow::task::parse(task.as_bytes()).map(|(task, notes)| {
                (ReadTicket { task: Some(task), notes, ..ReadTicket::default() }, random_id(10))
            })?,
        };
        let (mut started, release) = self.draft(id, read.task.unwrap_or_default(), flow, "").await?;
        mask_task(&mut started, &release, None);
        started.notes.splice(..0, read.notes);
        let key = RunKey::new(&self.repo, &started.id);
        self.command(source, &key, 0, Action::Start(started)).await?;
        Ok(self.bus.journal(key).await?.run)
    }

    /// Fetches the base and pins a release. Nothing has started yet.
    pub async fn draft(&self, id: String, task: Task, flow: &str, base: &str) -> Result<(Started, Release)> {
        let prepared = self.prepare(flow, base, &id, &self.track).await?;
        let earlier = match &task.ticket {
            Some(ticket) => self.bus.runs_of_ticket(&self.repo, &ticket.id).await?.0.unwrap_or_default(),
            None => Run::default(),
        };
        let release = Release::parse(ReleaseFiles::decode(self.bus.blob(&prepared.release).await?.as_slice())?)?;
        let started = Started {
            branch: release.config.branch_for(&id, task.ticket.as_ref().map(|ticket| ticket.id.as_str()), &task.title),
            id,
            repo: self.repo.clone(),
            flow: flow.to_lowercase(),
            track: prepared.track,
            draw: prepared.draw,
            canary_workers: prepared.canary_workers,
            earlier_usd: earlier.earlier.0 + earlier.spent_usd(),
            earlier_sessions: earlier.earlier.1 + earlier.sessions().count() as u32,
            pool: self.pool.clone(),
            release: prepared.release,
            task: Some(Task { language: prepared.language, ..task }),
            base: prepared.base,
            requester: self.requester.clone(),
            notes: prepared.notes,
            ..Started::default()
        };
        Ok((started, release))
    }
}

/// A secret in a task reaches neither the broker nor a branch's name.
pub fn mask_task(started: &mut Started, release: &Release, checkout: Option<&Path>) {
    let (secrets, Some(task)) = (crate::known_secrets::known_secrets(&release.config, checkout), &mut started.task)
    else {
        return;
    };
    if let Cow::Owned(body) = secrets.mask(&task.body) {
        task.body = body;
        task.criteria.iter_mut().chain([&mut task.title]).for_each(|text| secrets.mask_in_place(text));
        started.branch =
            release.config.branch_for(&started.id, task.ticket.as_ref().map(|ticket| ticket.id.as_str()), &task.title);
        started.notes.push("the task holds a secret, which has been masked".to_owned());
    }
}
