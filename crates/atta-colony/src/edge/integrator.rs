//! Takes in how earlier matters have ended, and starts a run for each hot location that deserves one.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::Source;

use atta_field::matter::{Standing, choose, cited};
use atta_flow::matter::{self, Class};
use atta_warden::stops::FLOOD;
use atta_wire::{Choice, Integrate, Integrated, Stop};
use tokio::time::sleep;

use super::context::RepoContext;
use super::matter_pass::Pass;
use super::{Outlets, outlets};
use crate::case::investigations;
use crate::intake::Intake;
use crate::matters::Matters;
use crate::status::stops_of;

const TICK: Duration = Duration::from_secs(1);
/// Beyond those that earlier matters may hold.
const CANDIDATES: usize = 20;

pub(super) async fn run(worker: Arc<RepoContext>) -> Result<()> {
    let name = format!("integrator.{}", super::repository(&worker)?.name);
    loop {
        sleep(TICK).await;
        let wanted = |outlets: &Arc<Outlets>| outlets.config.integrator.enabled && outlets.issue_tracker(false).is_ok();
        let Some(outlets) = outlets::current(&worker).ok().filter(wanted) else { continue };
        let query = Integrate { choose: true, dry_run: false, requester: "integrator".to_owned() };
        let _working = worker.working("a pass");
        if worker.is_due(&name, outlets.config.integrator.every()).await?
            && let Err(error) = integrate(&worker, query).await
        {
            tracing::warn!("the integrator cannot go on: {error:#}");
        }
    }
}

pub(super) async fn integrate(worker: &RepoContext, query: Integrate) -> Result<Integrated> {
    let (bus, repo, outlets) = (&worker.bus, &super::repository(worker)?.name, outlets::current(worker)?);
    outlets.issue_tracker(false)?;
    let stops = stops_of(bus, repo, &*worker.index().await?).await?;
    let held = stops.iter().find(|stop| stop.holds);
    let pass = Pass { bus, repo, outlets: &outlets, dry_run: query.dry_run };
    let (mut matters, mut known) = (Matters::load(bus, repo).await?, Vec::new());
    for run in &matters.runs {
        crate::runtime::activity::progress();
        known.push(pass.review(run).await?);
    }
    if outlets.config.integrator.investigate && !query.dry_run && held.is_none() {
        let unexplained = matters.runs.iter().zip(&known).filter(|(run, known)| {
            matter::class(run) == Some(Class::C) && matches!(known.standing, Standing::Open { .. })
        });
        for issue in unexplained.filter_map(|(run, _)| matter::filed(run)).collect::<Vec<_>>() {
            if let Err(error) = investigate(&Intake::of(worker, repo, &query.requester), &outlets, &issue.url).await {
                tracing::warn!("{} cannot be investigated: {error:#}", issue.url);
            }
        }
    }
    if !query.choose {
        return Ok(Integrated::default());
    }
    let (caps, intake) = (outlets.config.integrator.caps(), Intake::of(worker, repo, &query.requester));
    let candidates = bus.candidates(repo, CANDIDATES + caps.candidates + known.len()).await?;
    for candidate in &candidates {
        pass.look_again(candidate, &matters.runs, &mut known).await?;
    }
    let (mut choices, mut open_issues) = (Vec::new(), None);
    for (candidate, left) in candidates.iter().zip(choose(&candidates, &known, caps, crate::now())) {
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
                let (started, _) = intake.draft(matters.next(bus, repo).await?.run, task, matter::FLOW, "").await?;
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
async fn investigate(intake: &Intake, outlets: &Outlets, url: &str) -> Result<()> {
    let (None, key) = investigations(&intake.bus, &intake.repo, url).await? else { return Ok(()) };
    let task = super::investigation::read(&intake.bus, outlets, url).await?.task.unwrap_or_default();
    let (started, _) = intake.draft(key.run, task, atta_flow::investigation::FLOW, "").await?;
    intake.start(Source::Edge, started).await.map(drop)
}
