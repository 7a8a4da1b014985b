//! Works through the tracker. It only lists and delegates: one run manages each ticket.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use atta_bus::{Index, Journal, RunKey, Source};
use atta_config::Config;
use atta_flow::run::{Run, SHARED_STOPS};

use atta_wire::{ListWork, Problem, State, Stop, Unit, WorkList, query, query_result};

use crate::start_run::RepoClient;
use crate::status::stops_of;

pub enum News {
    Started(Box<Run>),
    Halted(Box<Run>),
    Question(String),
}

pub struct TicketLoop {
    source: Source,
    index: Index,
    /// What kept it from starting the next unit, when it last tried.
    pub held: Option<Stop>,
    /// As last listed.
    pub units: Vec<Unit>,
    /// The runs of listed tickets, and those that it has started, by id.
    pub runs: BTreeMap<String, Journal>,
}

/// It does if the next unit would stop for the same cause.
fn keeps_its_place(run: &Run, holds: bool) -> bool {
    match &run.halt {
        None => true,
        Some(halt) => {
            (holds && halt.state() == State::Waiting)
                || SHARED_STOPS.contains(&halt.reason.as_str())
                || halt.reason == "forge_refused"
        }
    }
}

impl TicketLoop {
    pub fn new(source: Source) -> Self {
        Self { source, index: Index::default(), held: None, units: Vec::new(), runs: BTreeMap::new() }
    }

    pub async fn list(intake: &RepoClient) -> Result<WorkList> {
        match intake.ask(query::Kind::ListWork(ListWork {})).await? {
            Some(query_result::Kind::Work(list)) => Ok(list),
            _ => bail!("the edge gave no list"),
        }
    }

    /// The tracker is read when that is `due`, or a run has halted.
    pub async fn advance(
        &mut self,
        intake: &RepoClient,
        config: &Config,
        parallel: usize,
        due: bool,
    ) -> Result<Vec<News>> {
        let mut news = Vec::new();
        for journal in self.runs.values_mut().filter(|journal| keeps_its_place(&journal.run, true)) {
            let known = journal.run.halts;
            if intake.bus.catch_up(journal).await? && journal.run.halt.is_some() && journal.run.halts != known {
                news.push(News::Halted(Box::new(journal.run.clone())));
            }
        }
        if !due && news.is_empty() {
            return Ok(news);
        }
        let list = Self::list(intake).await?;
        news.extend((!list.question.is_empty()).then_some(News::Question(list.question)));
        (self.units, self.held) = (list.units, None);
        for id in self.units.iter().map(|unit| &unit.run).filter(|id| !id.is_empty()) {
            intake
                .bus
                .catch_up(self.runs.entry(id.clone()).or_insert_with(|| Journal::new(RunKey::new(&intake.repo, id))))
                .await?;
        }
        for unit in self.units.iter_mut().filter(|unit| unit.run.is_empty() && unit.skipped.is_empty()) {
            if self.runs.values().filter(|journal| keeps_its_place(&journal.run, config.tracker.holds())).count()
                >= parallel
            {
                break;
            }
            self.index.refresh(&intake.bus, &intake.repo).await?;
            self.held = stops_of(&intake.bus, &intake.repo, &self.index).await?.into_iter().find(|stop| stop.holds);
            if let Some(stop) = &self.held {
                unit.skipped = format!("{}; that lifts {}", stop.message, stop.lifts);
                continue;
            }
            match start(intake, self.source, config, unit).await? {
                Ok(journal) => {
                    unit.run.clone_from(&journal.key.run);
                    news.push(News::Started(Box::new(journal.run.clone())));
                    self.runs.insert(unit.run.clone(), journal);
                }
                Err(reason) => unit.skipped = reason,
            }
        }
        Ok(news)
    }

    /// For a loop that goes on for ever.
    pub fn forget_ended(&mut self) {
        self.runs.retain(|_, journal| keeps_its_place(&journal.run, true));
    }
}

/// Or why this ticket is passed over.
async fn start(intake: &RepoClient, source: Source, config: &Config, unit: &Unit) -> Result<Result<Journal, String>> {
    let ticket = unit.ticket.clone().unwrap_or_default();
    let (read, id) = match intake.ticket(&ticket.id).await.map_err(anyhow::Error::downcast::<atta_wire::Problems>) {
        Ok((read, _)) if !read.reservation.is_empty() => return Ok(Err(read.reservation)),
        Ok(found) => found,
        Err(Ok(problems)) => return Ok(Err(problems.0[0].message.clone())),
        // Another loop has just claimed it, so it takes up a place here too.
        Err(Err(error)) if error.is::<Problem>() => {
            return follow(intake, intake.bus.runs_of_ticket(&intake.repo, &ticket.id).await?.0.unwrap_or_default().id)
                .await;
        }
        Err(Err(error)) => return Err(error),
    };
    let flow = config.tracker.flow.as_deref().unwrap_or("resolve");
    let (mut started, _) = intake.draft(id.clone(), read.task.unwrap_or_default(), flow, "").await?;
    started.notes.extend(read.notes);
    intake.start(source, started).await?;
    follow(intake, id).await
}

async fn follow(intake: &RepoClient, id: String) -> Result<Result<Journal, String>> {
    let mut journal = Journal::new(RunKey::new(&intake.repo, &id));
    Ok(if intake.bus.catch_up(&mut journal).await? { Ok(journal) } else { Err("its run was refused".to_owned()) })
}
