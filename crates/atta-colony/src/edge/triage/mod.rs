//! Takes in how earlier matters have ended, and starts a run for each hot location that deserves one.

pub(super) mod file_issue;
mod outcomes;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::Source;
use atta_client::RepoClient;

use atta_field::matter::{Standing, choose, cited};
use atta_flow::features::triage;
use atta_flow::features::triage::Class;
use atta_warden::stops::FLOOD;
use atta_wire::{Choice, Integrate, Integrated, Stop};
use tokio::time::sleep;

use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;
use atta_client::bug_report::investigations;
use atta_client::status::stops_of;
use atta_client::triage_history::Matters;

const TICK: Duration = Duration::from_secs(1);
/// Beyond those that earlier matters may hold.
const CANDIDATES: usize = 20;

pub(super) async fn run(context: Arc<RepoContext>) -> Result<()> {
    let name = format!("integrator.{}", context.repository.name);
    loop {
        sleep(TICK).await;
        let wanted = |connections: &Arc<Connections>| {
            connections.config.integrator.enabled && connections.issue_tracker(false).is_ok()
        };
        let Some(connections) = context.connections().ok().filter(wanted) else { continue };
        let query = Integrate { choose: true, dry_run: false, requester: "integrator".to_owned() };
        let _working = context.process.working("a pass");
        if context.process.is_due(&name, connections.config.integrator.every()).await?
            && let Err(error) = integrate(&context, query).await
        {
            tracing::warn!("the integrator cannot go on: {error:#}");
        }
    }
}

pub(super) async fn integrate(context: &RepoContext, query: Integrate) -> Result<Integrated> {
    let (bus, repo, connections) = (&context.process.bus, &context.repository.name, context.connections()?);
    connections.issue_tracker(false)?;
    let stops = stops_of(bus, repo, &*context.process.index().await?).await?;
    let held = stops.iter().find(|stop| stop.holds);
    let pass = outcomes::Pass { bus, repo, connections: &connections, dry_run: query.dry_run };
    let (mut matters, mut known) = (Matters::load(bus, repo).await?, Vec::new());
    for run in &matters.runs {
        crate::runtime::activity::progress();
        known.push(pass.review(run).await?);
    }
    if connections.config.integrator.investigate && !query.dry_run && held.is_none() {
        let unexplained = matters.runs.iter().zip(&known).filter(|(run, known)| {
            triage::class(run) == Some(Class::C) && matches!(known.standing, Standing::Open { .. })
        });
        for issue in unexplained.filter_map(|(run, _)| triage::filed(run)).collect::<Vec<_>>() {
            if let Err(error) =
                investigate(&context.process.client(repo, &query.requester), &connections, &issue.url).await
            {
                tracing::warn!("{} cannot be investigated: {error:#}", issue.url);
            }
        }
    }
    if !query.choose {
        return Ok(Integrated::default());
    }
    let (caps, intake) = (connections.config.integrator.caps(), context.process.client(repo, &query.requester));
    let candidates = bus.candidates(repo, CANDIDATES + caps.candidates + known.len()).await?;
    for candidate in &candidates {
        pass.look_again(candidate, &matters.runs, &mut known).await?;
    }
    let (mut choices, mut open_issues) = (Vec::new(), None);
    for (candidate, left) in candidates.iter().zip(choose(&candidates, &known, caps, atta_client::now())) {
        let hotspot = candidate.hotspot.clone();
        let floods = |stop: &&Stop| stop.reason == FLOOD && hotspot.workers.contains(&stop.subject);
        let stop = held.or(stops.iter().find(floods));
        let mut choice =
            Choice { scope: hotspot.scope, location: hotspot.location, score: hotspot.score, ..Choice::default() };
        match left {
            _ if let Some(stop) = stop => choice.skipped = format!("of the stop `{}`: {}", stop.reason, stop.message),
            Some(why) => {
                pass.remind(candidate, matters.runs.iter().zip(&known)).await?;
                choice.skipped = why;
            }
            None if query.dry_run => {}
            None => {
                if open_issues.is_none() {
                    open_issues = Some(pass.open_issues(&matters, &known).await?);
                }
                let task = pass.task(candidate, open_issues.as_deref().unwrap_or_default()).await?;
                if let Some(matter) = &task.matter {
                    bus.cite(repo, &cited(matter)?).await?;
                }
                let (started, _) = intake.draft(matters.next(bus, repo).await?.run, task, triage::FLOW, "").await?;
                // Another replica has got there first, and goes on with the rest.
                let Some(run) = intake.start(Source::Edge, started).await? else { break };
                choice.run.clone_from(&run.id);
                matters.runs.push(run);
            }
        }
        choices.push(choice);
    }
    Ok(Integrated { choices })
}

/// Once for each issue. Its report waits for a person, like any other.
async fn investigate(intake: &RepoClient, connections: &Connections, url: &str) -> Result<()> {
    let (None, key) = investigations(&intake.bus, &intake.repo, url).await? else { return Ok(()) };
    let task = crate::edge::investigation::read(&intake.bus, connections, url).await?.task.unwrap_or_default();
    let (started, _) = intake.draft(key.run, task, atta_flow::features::investigation::FLOW, "").await?;
    intake.start(Source::Edge, started).await.map(drop)
}
