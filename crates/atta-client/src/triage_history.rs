//! The integrator's runs. They are numbered, so that whoever starts the next one has seen all before it.

use anyhow::Result;
use atta_bus::{Bus, Journal, RunKey};
use atta_flow::run::Run;

/// No tracker has such a ticket.
const SERIES: &str = "\0matter";

pub struct Matters {
    /// Oldest first.
    pub runs: Vec<Run>,
}

impl Matters {
    pub async fn load(bus: &Bus, repo: &str) -> Result<Self> {
        let mut matters = Self { runs: Vec::new() };
        loop {
            let mut journal = Journal::new(matters.next(bus, repo).await?);
            if !bus.catch_up(&mut journal).await? {
                return Ok(matters);
            }
            matters.runs.push(journal.run);
        }
    }

    pub async fn next(&self, bus: &Bus, repo: &str) -> Result<RunKey> {
        bus.ticket_run(repo, SERIES, self.runs.len() as u32).await
    }
}

/// The latest run of a matter's issue.
pub async fn fix_of(bus: &Bus, matter: &Run) -> Result<Option<Run>> {
    let Some(issue) = atta_flow::features::triage::filed(matter) else { return Ok(None) };
    let latest = bus.runs_of_ticket(&matter.repo, &issue.id).await?.0;
    // Another tracker's ticket may have the same number.
    Ok(latest.filter(|run| run.task.ticket.as_ref().is_some_and(|ticket| ticket.url == issue.url)))
}
