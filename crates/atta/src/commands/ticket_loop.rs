//! `atta loop` works through the tracker's tickets, and ends with a summary.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use atta_bus::{Journal, Sender};
use atta_client::RepoClient;
use atta_client::ticket_loop::{LoopEvent, TicketLoop};
use atta_config::Config;
use atta_flow::model::{HaltReason, RunId};
use atta_flow::view::RunView;
use atta_supervisor::activity;
use atta_text::{english, headline};
use atta_wire::{State, Unit};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::Poller;
use crate::local::Need;
use crate::output::progress::Progress;
use crate::output::run::outcome;
use crate::output::table::table;
use crate::output::{dollars, print, print_json, safe, tell, warning};
use crate::supervised;

#[derive(clap::Args)]
pub struct Args {
    /// End when nothing more can be started, instead of checking again every five minutes
    #[arg(long)]
    once: bool,
    /// How many tickets are worked on at once [default: `parallel` under [tracker], else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    parallel: Option<u32>,
    /// List the tickets, and start nothing
    #[arg(long)]
    dry_run: bool,
}

/// Holds all that must survive a restart of the loop's actor.
struct Session {
    args: Args,
    client: Client,
    config: Config,
    tickets: TicketLoop,
    /// Holds each run as far as its progress has been printed.
    shown: BTreeMap<RunId, (Journal, Progress)>,
    has_listed: bool,
    question: Option<String>,
    a_ticket_failed: bool,
    /// Each poll finds a circle again, and it is printed once.
    circles: BTreeSet<String>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::OwnWorker).await?;
    let (config, tickets) = (client.settings().await?, TicketLoop::new(Sender::Operator));
    let session = Session {
        args,
        client,
        config: config.clone(),
        tickets,
        shown: BTreeMap::new(),
        has_listed: false,
        question: None,
        a_ticket_failed: false,
        circles: BTreeSet::new(),
    };
    let session = Arc::new(Mutex::new(session));
    let shared = session.clone();
    let work = move || {
        let session = shared.clone();
        async move { session.lock().await.work().await }
    };
    tokio::select! {
        worked = supervised::run("loop", &config, work) => worked?,
        _ = tokio::signal::ctrl_c() => tell(&english!("cli.loop_ended")),
    }
    let Session { tickets, question, a_ticket_failed, .. } = &*session.lock().await;
    summarise(tickets, question.as_deref(), &config, global);
    let any = |state: State| {
        tickets.runs.values().any(|journal| journal.run.as_ref().is_some_and(|run| run.state() == state))
    };
    Ok(match Exit::of_several(any) {
        _ if question.is_some() => Exit::Waiting,
        Exit::Done if *a_ticket_failed => Exit::Failed,
        Exit::Done if tickets.blocked_by.is_some() => Exit::Stopped,
        exit => exit,
    })
}

impl Session {
    /// Returns when the tracker's settings raise a question, or with `--once` when all runs have halted.
    async fn work(&mut self) -> Result<()> {
        if self.args.dry_run {
            self.tickets.dry_run(&self.client.unnamed()).await?;
            self.show_events();
            return Ok(());
        }
        let parallel = self.args.parallel.map_or(self.config.tracker.parallel(), |count| count as usize);
        let (mut poller, mut listed_at, requester) = (Poller::default(), None::<i64>, self.client.person().await);
        loop {
            activity::progress();
            let now = atta_client::now();
            let due = listed_at.is_none_or(|at| self.config.tracker.timing().wait(at, now).is_zero());
            listed_at = if due { Some(now) } else { listed_at };
            // The connection is a new one after the local colony has been restarted.
            let repo_client = RepoClient { requester: requester.clone(), ..self.client.unnamed() };
            let advanced = self.tickets.advance(&repo_client, &self.config, parallel, due).await;
            self.show_progress().await;
            self.show_events();
            match advanced {
                Err(error) if !self.has_listed || self.args.once => return Err(error),
                Err(error) => tell(&warning(&format!("{error:#}"))),
                Ok(())
                    if !self.has_listed
                        && !self.args.once
                        && self.question.is_none()
                        && self.tickets.listed.is_empty() =>
                {
                    self.has_listed = true;
                    tell(&no_tickets(&self.config));
                }
                Ok(()) => self.has_listed = true,
            }
            let all_halted = self
                .tickets
                .runs
                .values()
                .all(|journal| journal.run.as_ref().is_some_and(|run| run.status.halt().is_some()));
            if self.question.is_some() || (self.args.once && all_halted) {
                return Ok(());
            }
            poller.wait(&mut self.client).await?;
        }
    }

    async fn show_progress(&mut self) {
        for (id, latest) in &self.tickets.runs {
            let (shown, progress) =
                self.shown.entry(id.clone()).or_insert_with(|| (latest.clone(), Progress::among_others(id)));
            // The loop itself reports a log that cannot be read.
            while shown.is_behind(latest)
                && let Ok(Some(record)) = self.client.bus.read_next(shown).await
            {
                shown.run.iter().for_each(|run| progress.show(run, &record));
            }
        }
    }

    fn show_events(&mut self) {
        for event in self.tickets.events.drain(..) {
            match event {
                LoopEvent::Question(question) => self.question = Some(question),
                LoopEvent::Started(run) => tell(&safe(&format!("run {}: {}", run.header.id, run.task().title))),
                LoopEvent::Halted(run) => tell(&format!("{}\n", outcome(&RunView::of(&run)))),
                LoopEvent::Circle(message) if !self.circles.insert(message.clone()) => {}
                LoopEvent::Circle(message) | LoopEvent::Held(message) => tell(&warning(&safe(&message))),
                LoopEvent::Failed(message) => {
                    self.a_ticket_failed = true;
                    tell(&warning(&message));
                }
            }
        }
    }
}

fn no_tickets(config: &Config) -> String {
    // Outside a checkout, the settings are not those that the colony uses.
    let filter = if config.has_tracker() { config.tracker.effective_filter() } else { Default::default() };
    safe(&english!(
        "cli.no_tickets",
        labels = filter.labels,
        assignee = filter.assignee,
        fields = Vec::from_iter(filter.fields)
    ))
}

fn summarise(tickets: &TicketLoop, question: Option<&str>, config: &Config, global: &Global) {
    let mut runs: Vec<_> = tickets.runs.values().flat_map(|journal| &journal.run).collect();
    runs.sort_by_key(|run| run.header.created_at);
    let worked = |entry: &&Unit| {
        runs.iter()
            .any(|run| run.task().ticket().map(|ticket| &ticket.id) == entry.ticket.as_ref().map(|ticket| &ticket.id))
    };
    let others: Vec<&Unit> = tickets.listed.iter().filter(|entry| !worked(entry)).collect();
    let id = |ticket: &Option<atta_wire::Ticket>| ticket.clone().unwrap_or_default().id;
    if global.json {
        let some = |text: &String| (!text.is_empty()).then(|| text.clone());
        let names = |entry: &Unit| entry.blockers.iter().map(|blocker| blocker.name.clone()).collect::<Vec<_>>();
        let entry = |entry: &&Unit| json!({"ticket": id(&entry.ticket), "url": entry.ticket.as_ref().map(|ticket| &ticket.url), "title": entry.title, "items": entry.items, "run": some(&entry.run), "skipped": some(&entry.skipped), "blocked_by": names(entry)});
        let (runs, others): (Vec<RunView>, Vec<Value>) =
            (runs.into_iter().map(RunView::of).collect(), others.iter().map(entry).collect());
        return print_json(&json!({"runs": runs, "tickets": others, "question": question, "held": tickets.held}));
    }
    let mut rows = vec![["TICKET", "TITLE", "STATE", "COST", "DETAIL"].map(str::to_owned).to_vec()];
    for run in runs {
        let view = RunView::of(run);
        let reason = view.halt_reason().filter(|reason| *reason != HaltReason::Completed);
        let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        let place = view.pr_url.or(view.branch.filter(|_| view.commit.is_some())).unwrap_or_default();
        rows.push(vec![
            id(&run.task().ticket().cloned()),
            headline(&view.title, 50),
            view.state + &reason,
            dollars(view.usage.total.usd),
            format!("run {} {place}", view.id),
        ]);
    }
    for entry in others {
        let (state, detail) = match (entry.run.as_str(), entry.skipped.as_str()) {
            ("", "") => ("to do", entry.items.join("; ")),
            ("", reason) if !entry.blockers.is_empty() => ("blocked", reason.to_owned()),
            ("", reason) => ("left alone", reason.to_owned()),
            (run, _) => ("taken", format!("run {run}")),
        };
        rows.push(vec![id(&entry.ticket), headline(&entry.title, 50), state.to_owned(), String::new(), detail]);
    }
    print(&match question {
        Some(question) => safe(&english!("cli.loop_question", question)),
        None if rows.len() == 1 => no_tickets(config),
        None => table(&rows, 3..4),
    });
}
