//! Starts a run for each ticket that is due. The loop only lists and starts: the run manages its ticket.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use atta_bus::{Index, Journal, RunKey, Sender, Unreadable};
use atta_config::Config;
use atta_flow::model::HaltReason;
use atta_flow::model::RunId;
use atta_flow::run::Run;
use atta_supervisor::activity;
use atta_text::english;
use atta_wire::{ListWork, Problems, ReadTicket, State, Stop, Unit, query, query_result};

use crate::dependencies::{circle_through, graph_of};
use crate::repo_client::RepoClient;
use crate::start_run::{TicketUse, choose_flow, ticket_flow};
use crate::stops::stops_of;

pub enum LoopEvent {
    Started(Box<Run>),
    Halted(Box<Run>),
    /// One ticket could not be started, or its run cannot be read. The loop continues with the others.
    Failed(String),
    /// The tracker's settings are unclear, so no ticket is started.
    Question(String),
    /// Tickets wait for each other, so none of them can ever start.
    Circle(String),
    /// No ticket starts, because runs that wait for a person keep their slots.
    Held(String),
}

pub struct TicketLoop {
    sender: Sender,
    index: Index,
    /// Holds the stop that blocked a start when the tracker was last read.
    pub blocked_by: Option<Stop>,
    /// Says why tickets are not started, if that is because runs wait for a person.
    pub held: Option<String>,
    /// Holds the tickets as they were last listed.
    pub listed: Vec<Unit>,
    /// Holds the runs of the listed tickets and the runs that this loop started, by id.
    pub runs: BTreeMap<RunId, Journal>,
    /// The caller takes these. They are kept here so that an error loses none.
    pub events: Vec<LoopEvent>,
}

/// Returns true if this run still uses a `parallel` slot. A stopped run keeps its slot if the next ticket would hit
/// the same limit.
fn uses_slot(journal: &Journal, waiting_counts: bool) -> bool {
    match journal.run.as_ref().and_then(|run| run.status.halt()) {
        None => true,
        Some(halt) => {
            (waiting_counts && halt.state == State::Waiting)
                || halt.reason.is_shared_stop()
                || halt.reason == HaltReason::ForgeRefused
        }
    }
}

fn is_startable(ticket: &Unit) -> bool {
    ticket.run.is_empty() && ticket.skipped.is_empty()
}

fn id_of(ticket: &Unit) -> &str {
    ticket.ticket.as_ref().map_or("", |ticket| &ticket.id)
}

fn note_blockers(ticket: &mut Unit, read: &ReadTicket) {
    let Some(task) = &read.task else { return };
    let descendants = task.items.iter().filter_map(|item| item.ticket()).chain(&task.groups);
    (ticket.blockers, ticket.descendants) = (read.blockers.clone(), descendants.map(|one| one.id.clone()).collect());
}

/// Returns the edge's reason for not taking a ticket, if the error is one.
fn refusal(error: &anyhow::Error) -> Option<String> {
    Some(error.downcast_ref::<Problems>()?.0.first()?.message.clone())
}

impl TicketLoop {
    pub fn new(sender: Sender) -> Self {
        let (listed, runs, events) = Default::default();
        Self { sender, index: Index::default(), blocked_by: None, held: None, listed, runs, events }
    }

    async fn list(&mut self, client: &RepoClient) -> Result<()> {
        let Some(query_result::Kind::Work(list)) = client.ask(query::Kind::ListWork(ListWork {})).await? else {
            bail!("the edge returned no list of tickets")
        };
        self.events.extend((!list.question.is_empty()).then_some(LoopEvent::Question(list.question)));
        (self.listed, self.blocked_by) = (list.units, None);
        Ok(())
    }

    /// Lists the tickets and reads each as a start would, but starts nothing.
    pub async fn dry_run(&mut self, client: &RepoClient) -> Result<()> {
        self.list(client).await?;
        for ticket in self.listed.iter_mut().filter(|ticket| is_startable(ticket)) {
            activity::progress();
            match client.read_free_ticket(id_of(ticket)).await {
                Ok((read, _)) => {
                    note_blockers(ticket, &read);
                    ticket.items = read.task.unwrap_or_default().items.into_iter().map(|item| item.title).collect();
                    ticket.skipped = read.reservation;
                }
                Err(error) => ticket.skipped = refusal(&error).unwrap_or_else(|| format!("{error:#}")),
            }
        }
        self.report_circles();
        Ok(())
    }

    fn report_circles(&mut self) {
        let (graph, mut reported) = (graph_of(&self.listed), Vec::new());
        for ticket in self.listed.iter_mut().filter(|ticket| !ticket.blockers.is_empty()) {
            let through_descendant = || ticket.descendants.iter().find_map(|id| circle_through(&graph, id));
            let Some(circle) = circle_through(&graph, id_of(ticket)).or_else(through_descendant) else { continue };
            ticket.skipped = english!("start_run.circle", circle);
            if !reported.contains(&circle[0]) {
                self.events.push(LoopEvent::Circle(ticket.skipped.clone()));
                reported.extend(circle);
            }
        }
    }

    /// Says once that tickets are left over while a run that waits for a person has a slot.
    fn report_hold(&mut self, holds: bool) {
        let runs = self.runs.values().flat_map(|journal| &journal.run).filter(|run| run.state() == State::Waiting);
        let runs: Vec<String> = runs.map(|run| run.header.id.to_string()).collect();
        let left = self.listed.iter().filter(|ticket| is_startable(ticket)).count();
        let held = (holds && left > 0 && !runs.is_empty())
            .then(|| english!("start_run.held", runs, several = runs.len() > 1, left));
        self.events.extend(held.clone().filter(|_| held != self.held).map(LoopEvent::Held));
        self.held = held;
    }

    /// Reads the runs' progress. If the tracker is `due` or a run has halted, it also fills the free slots.
    pub async fn advance(&mut self, client: &RepoClient, config: &Config, parallel: usize, due: bool) -> Result<()> {
        let (mut any_halted, mut damaged) = (false, Vec::new());
        for (id, journal) in self.runs.iter_mut().filter(|(_, journal)| uses_slot(journal, true)) {
            let known = journal.run.as_ref().map_or(0, |run| run.status.halts);
            match client.bus.catch_up(journal).await {
                Ok(true) if journal.run()?.status.halt().is_some() && journal.run()?.status.halts != known => {
                    self.events.push(LoopEvent::Halted(Box::new(journal.run()?.clone())));
                    any_halted = true;
                }
                Ok(_) => {}
                Err(error) if error.is::<Unreadable>() => {
                    self.events.push(LoopEvent::Failed(format!("{error:#}")));
                    damaged.push(id.clone());
                }
                Err(error) => return Err(error),
            }
        }
        self.runs.retain(|id, _| !damaged.contains(id));
        if due || any_halted || !damaged.is_empty() {
            self.list(client).await?;
            self.fill_slots(client, config, parallel).await?;
            self.report_circles();
            self.report_hold(config.tracker.holds(parallel));
        }
        Ok(())
    }

    async fn fill_slots(&mut self, client: &RepoClient, config: &Config, parallel: usize) -> Result<()> {
        let (bus, repo) = (&client.bus, &client.repo);
        for id in self.listed.iter().map(|ticket| &ticket.run).filter(|id| !id.is_empty()) {
            // A journal is added only after it has been read, so that a failed read leaves no empty one behind.
            match self.runs.get_mut(id.as_str()) {
                Some(journal) => _ = bus.catch_up(journal).await?,
                None => _ = self.runs.insert(RunId::from(id), bus.journal(RunKey::new(repo, id)).await?),
            }
        }
        for ticket in self.listed.iter_mut().filter(|ticket| is_startable(ticket)) {
            if self.runs.values().filter(|journal| uses_slot(journal, config.tracker.holds(parallel))).count()
                >= parallel
            {
                break;
            }
            activity::progress();
            self.index.refresh(bus, Some(repo)).await?;
            self.blocked_by = stops_of(bus, repo, &self.index).await?.into_iter().find(|stop| stop.holds);
            if let Some(stop) = &self.blocked_by {
                ticket.skipped = english!("start_run.stopped", message = stop.message, lifts = stop.lifts);
                continue;
            }
            match start(client, self.sender, config, ticket).await? {
                TicketStart::Running(journal) => {
                    ticket.run = journal.key.run.to_string();
                    self.events.push(LoopEvent::Started(Box::new(journal.run()?.clone())));
                    self.runs.insert(journal.key.run.clone(), *journal);
                }
                TicketStart::Skipped(reason) => ticket.skipped = reason,
                TicketStart::Failed(error) => {
                    ticket.skipped = format!("{error:#}");
                    self.events.push(LoopEvent::Failed(english!(
                        "start_run.ticket_not_started",
                        ticket = id_of(ticket),
                        error = format!("{error:#}")
                    )));
                }
            }
        }
        Ok(())
    }

    /// Drops the runs that have ended, so that a loop that never ends does not grow.
    pub fn forget_ended(&mut self) {
        self.runs.retain(|_, journal| uses_slot(journal, true));
    }
}

enum TicketStart {
    /// The run uses a slot here even if another loop started it.
    Running(Box<Journal>),
    Skipped(String),
    Failed(anyhow::Error),
}

/// Returns an error only for a cause that every other ticket would meet too.
async fn start(client: &RepoClient, sender: Sender, config: &Config, ticket: &mut Unit) -> Result<TicketStart> {
    let (read, id) = match client.read_ticket(id_of(ticket)).await {
        Ok((_, TicketUse::TakenBy(run))) => {
            return Ok(TicketStart::Running(Box::new(
                client.bus.journal(RunKey::new(&client.repo, &run.header.id)).await?,
            )));
        }
        Ok((read, _)) if !read.reservation.is_empty() => {
            note_blockers(ticket, &read);
            return Ok(TicketStart::Skipped(read.reservation));
        }
        Ok((read, TicketUse::Free { next_run })) => (read, next_run),
        Err(error) => return Ok(refusal(&error).map_or(TicketStart::Failed(error), TicketStart::Skipped)),
    };
    let flow = choose_flow(None, &read, ticket_flow(config));
    let (mut started, release) = client.draft(id, read.task.unwrap_or_default(), &flow, "").await?;
    started.notes.extend(read.notes.into_iter().map(Into::into));
    if let Err(error) = client.claim(&started, &release, false).await {
        return Ok(refusal(&error).map_or(TicketStart::Failed(error), TicketStart::Skipped));
    }
    Ok(match client.start(sender, started).await {
        Ok(start) => TicketStart::Running(Box::new(start.into_journal())),
        Err(error) if error.is::<atta_wire::Problem>() => TicketStart::Failed(error),
        // The command may still be queued, so another start could exceed `parallel`.
        Err(error) => return Err(error),
    })
}
