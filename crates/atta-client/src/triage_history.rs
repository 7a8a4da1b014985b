//! Reads a repository's triage runs. They are numbered, so whoever starts the next one has seen all earlier ones.

use anyhow::Result;
use atta_bus::{Bus, Journal, RunKey};
use atta_flow::features::triage;
use atta_flow::model::RepoName;
use atta_flow::run::Run;

/// The runs are numbered like those of one ticket. Their ids depend on this name, which no tracker can use.
const SERIES: &str = "\0matter";

/// Returns the key of the triage run with this number, counting from 0.
pub async fn key(bus: &Bus, repo: &RepoName, number: usize) -> Result<RunKey> {
    bus.ticket_run(repo, SERIES, number as u32).await
}

/// Returns `None` if the run with this number has not started yet.
pub async fn read(bus: &Bus, repo: &RepoName, number: usize) -> Result<Option<Run>> {
    let mut journal = Journal::new(key(bus, repo, number).await?);
    bus.catch_up(&mut journal).await?;
    Ok(journal.run)
}

/// Returns the latest run for the issue that a triage run filed or joined.
pub async fn fix_of(bus: &Bus, triage_run: &Run) -> Result<Option<Run>> {
    let is_pull = triage::joined(triage_run).is_some_and(|joined| joined.is_pull);
    let Some(issue) = triage::followed(triage_run).filter(|_| !is_pull) else { return Ok(None) };
    let latest = bus.runs_of_ticket(&triage_run.header.repo, &issue.id).await?.0;
    // Another tracker's ticket may have the same number.
    Ok(latest.filter(|run| run.task().ticket().is_some_and(|ticket| ticket.url == issue.url)))
}
