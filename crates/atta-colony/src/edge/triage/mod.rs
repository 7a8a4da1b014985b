//! Records how earlier triage runs ended, and starts a run for each hot location that deserves one.

mod candidates;
pub(super) mod file_issue;
mod outcomes;
pub(super) mod set_aside;
mod surroundings;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::{Schedule, Sender};
use atta_client::bug_report::investigations;
use atta_client::stops::stops_of;
use atta_client::{RepoClient, Start, triage_history};
use atta_field::triage::{Skip, choose, cited};
use atta_flow::features::triage::{self, Class};
use atta_supervisor::activity;
use atta_text::english;
use atta_warden::stops::Reason;
use atta_wire::{Choice, Integrate, Integrated, Stop};
use tokio::sync::OnceCell;

use self::outcomes::Outcomes;
use super::connections::Connections;
use super::context::RepoContext;
use super::triage_record::TriageRecord;
use super::{investigation, live_config};
use crate::runtime::news::Turns;

/// A pass asks for this many more candidates than it could start or earlier runs could account for.
const SPARE_CANDIDATES: usize = 20;

pub(super) async fn run(context: Arc<RepoContext>) -> Result<()> {
    static TURNS: Turns = Turns::new();
    let mut news = context.news();
    loop {
        news.wait(TURNS.take(|| pass_if_due(&context)).await?).await;
    }
}

/// Returns the time until the next pass, or `None` if the integrator is off.
async fn pass_if_due(context: &RepoContext) -> Result<Option<Duration>> {
    let wanted = |own: &Arc<Connections>| own.config.integrator.enabled && own.issue_tracker(false).is_ok();
    let Some(connections) = context.connections().ok().filter(wanted) else { return Ok(None) };
    let (schedule, every) = (Schedule::integrator(&context.repository.name), connections.config.integrator.every());
    let query = Integrate { choose: true, dry_run: false, requester: "integrator".to_owned() };
    let _working = activity::working("a pass");
    if context.process.is_due(&schedule, every).await?
        && let Err(error) = pass(context, query).await
    {
        tracing::warn!("the integrator's pass failed: {error:#}");
    }
    Ok(Some(context.process.until_due(&schedule, every)))
}

pub(super) async fn pass(context: &RepoContext, query: Integrate) -> Result<Integrated> {
    // The stops are checked next, so a mistake in atta.toml that was just fixed must be cleared first.
    live_config::apply(context).await?;
    let (connections, client) = (context.connections()?, context.client(&query.requester));
    connections.issue_tracker(false)?;
    let stops = stops_of(&client.bus, &client.repo, &*context.process.index().await?).await?;
    let outcomes =
        Outcomes { context, connections: &connections, dry_run: query.dry_run, surroundings: OnceCell::new() };
    let records = outcomes.review_all().await?;
    if connections.config.integrator.investigate && !query.dry_run && !stops.iter().any(|stop| stop.holds) {
        let unexplained = records.iter().filter(|record| record.class == Some(Class::C));
        for issue in unexplained.filter_map(TriageRecord::open_issue).collect::<Vec<_>>() {
            if let Err(error) = investigate(&client, &connections, &issue.url).await {
                tracing::warn!("{} cannot be investigated: {error:#}", issue.url);
            }
        }
    }
    let choices = if query.choose { start_runs(&client, &outcomes, records, &stops).await? } else { Vec::new() };
    Ok(Integrated { choices })
}

async fn start_runs(
    client: &RepoClient,
    outcomes: &Outcomes<'_>,
    mut records: Vec<TriageRecord>,
    stops: &[Stop],
) -> Result<Vec<Choice>> {
    let (bus, repo, caps) = (&client.bus, &client.repo, outcomes.connections.config.integrator.caps());
    let candidates = bus.candidates(repo, SPARE_CANDIDATES + caps.candidates + records.len()).await?;
    for candidate in &candidates {
        activity::progress();
        outcomes.complete(&candidate.hotspot.scope, &candidate.hotspot.location, &mut records).await?;
        outcomes.find_hidden_issues(candidate, &mut records).await?;
    }
    let known: Vec<_> = records.iter().map(|record| record.known.clone()).collect();
    let (mut choices, mut open_issues, mut next_number) = (Vec::new(), None, records.len());
    for (candidate, skipped) in candidates.iter().zip(choose(&candidates, &known, caps, atta_client::now())) {
        let hotspot = candidate.hotspot.clone();
        let floods = |stop: &&Stop| Reason::of(stop) == Reason::Flood && hotspot.workers.contains(&stop.subject);
        let stop = stops.iter().find(|stop| stop.holds).or(stops.iter().find(floods));
        let mut choice =
            Choice { scope: hotspot.scope, location: hotspot.location, score: hotspot.score, ..Choice::default() };
        match (stop, skipped) {
            (Some(stop), _) => {
                choice.skipped = english!("field.skipped_stop", reason = stop.reason, message = stop.message)
            }
            (None, Some(Skip { reason, capped })) => {
                if let Err(error) = outcomes.remind(candidate, &records).await {
                    tracing::warn!("new evidence for {} could not be added to its issue: {error:#}", choice.location);
                }
                (choice.skipped, choice.capped) = (reason, capped);
            }
            (None, None) if outcomes.dry_run => {}
            (None, None) => {
                if open_issues.is_none() {
                    open_issues = Some(outcomes.open_issues(&records).await?);
                }
                let task = outcomes.task(candidate, open_issues.as_deref().unwrap_or_default()).await?;
                if let Some(subject) = task.hot_location() {
                    bus.cite(repo, &cited(subject)?).await?;
                }
                let id = triage_history::key(bus, repo, next_number).await?.run;
                let (started, _) = client.draft(id, task, triage::FLOW, "").await?;
                match client.start(Sender::Edge, started).await? {
                    Start::New(journal) => choice.run = journal.key.run.into(),
                    // Another replica is making the same pass, and it will handle the remaining candidates.
                    Start::IdTaken(_) => break,
                }
                next_number += 1;
            }
        }
        choices.push(choice);
    }
    Ok(choices)
}

/// Starts an issue's first investigation. Its report waits for a person's approval, like any other.
async fn investigate(client: &RepoClient, connections: &Connections, url: &str) -> Result<()> {
    let (None, key) = investigations(&client.bus, &client.repo, url).await? else { return Ok(()) };
    let task = investigation::read(&client.bus, connections, url).await?.task.unwrap_or_default();
    let (started, _) = client.draft(key.run, task, atta_flow::features::investigation::FLOW, "").await?;
    client.start(Sender::Edge, started).await.map(drop)
}
