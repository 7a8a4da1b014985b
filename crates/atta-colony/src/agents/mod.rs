//! The `agents` group: an actor for each role at work, and the checker.

mod baseline;
mod check;
mod checker;
mod citations;
mod commit;
mod comparison;
mod confine;
mod evidence;
mod format;
mod inputs;
mod mirror;
mod observer;
mod pause;
mod role;
mod services;
mod setup;
mod tries;
mod turns;
mod workspace;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use atta_bus::Source;
use atta_config::Agent;
use atta_flow::decide::{AGENT_LANE_PREFIX, CHECKS_LANE};
use atta_flow::run::day_of;
use atta_wire::order::Work;
use atta_wire::{Brief, FailureKind, Report};
use futures_util::FutureExt;
use tokio::time::sleep;

pub use self::confine::caveat as sandbox_caveat;
use crate::attempt::{Attempt, failure};
use crate::lane::Lane;
use crate::supervise::{Child, Scope};
use crate::worker::Worker;

const LOOK_FOR_LANES: Duration = Duration::from_secs(1);
const PRUNE_AFTER: Duration = Duration::from_secs(10);
const PRUNE_EVERY: Duration = Duration::from_secs(600);

pub(crate) fn children(worker: &Arc<Worker>) -> Vec<Child> {
    vec![
        lane(worker, CHECKS_LANE, worker.settings.config.checks.slots()),
        Child::job("lanes", worker, open_lanes),
        Child::job("janitor", worker, |worker, _| prune(worker)),
    ]
}

fn lane(worker: &Arc<Worker>, name: &str, slots: usize) -> Child {
    let (pool, repo) = (worker.settings.pool.clone(), "*".to_owned());
    Lane {
        worker: worker.clone(),
        name: name.to_owned(),
        pool,
        repo,
        source: Source::Agents,
        perform: |attempt| perform(attempt).boxed(),
    }
    .with_slots(worker.settings.slots.unwrap_or(slots))
}

async fn perform(attempt: &Attempt) -> Result<Report> {
    let release = attempt.release().await?;
    attempt.allow(
        release
            .config
            .checks
            .all()
            .iter()
            .chain(&release.config.checks.setup())
            .filter_map(|check| check.timeout)
            .sum(),
    );
    let caveats = match confine::caveat(&release.config) {
        Ok(caveat) => Vec::from_iter(caveat),
        Err(problem) => return Ok(failure(FailureKind::NoSandbox, problem.to_string())),
    };
    let report = match &attempt.order.work {
        Some(Work::Role(brief)) => match within_the_day(attempt, brief).await? {
            Some(brief) => pause::guard(attempt, &brief.agent, role::play(attempt, &brief, &release)).await?,
            None => failure(FailureKind::Interrupted, "the day's budget was spent while this step waited"),
        },
        Some(Work::Evidence(order)) => evidence::take(attempt, order, &release.config).await?,
        Some(Work::Checks(checks)) => checker::run(attempt, checks, &release.config).await?,
        _ => bail!("this worker does not know that kind of order"),
    };
    Ok(Report { caveats, ..report })
}

/// Other runs have gone on spending since the step was ordered. `None` when they have left nothing.
async fn within_the_day(attempt: &Attempt, brief: &Brief) -> Result<Option<Brief>> {
    let (bus, repo) = (&attempt.worker.bus, &attempt.order.repo);
    let (limits, today) = tokio::try_join!(bus.limits(repo), bus.day_spend(repo, day_of(crate::now())))?;
    Ok(limits.map_or_else(|| Some(brief.clone()), |limits| atta_flow::decide::within_the_day(brief, &limits, &today)))
}

/// A run may have pinned an agent that this process's configuration does not name.
async fn open_lanes(worker: Arc<Worker>, scope: Scope) -> Result<()> {
    let settings = &worker.settings;
    let ensure = |name: String, agent: &Agent| scope.add(lane(&worker, &name, agent.slots()));
    for (name, agent) in settings.config.agents() {
        ensure(format!("{AGENT_LANE_PREFIX}{name}"), agent)?;
    }
    loop {
        sleep(LOOK_FOR_LANES).await;
        for name in worker.bus.busy_lanes(&settings.pool, &settings.track).await? {
            if name.starts_with(AGENT_LANE_PREFIX) {
                ensure(name, &Agent::default())?;
            }
        }
    }
}

async fn prune(worker: Arc<Worker>) -> Result<()> {
    let colony = &worker.settings.config.colony;
    let (keep, quota) = (colony.keep_checkouts(), colony.checkouts_mb.saturating_mul(1_000_000));
    sleep(PRUNE_AFTER.min(keep)).await;
    loop {
        for repo in std::fs::read_dir(worker.repo_dir("")).into_iter().flatten() {
            let shelf = worker.shelf(&repo?.file_name().to_string_lossy());
            tokio::task::spawn_blocking(move || shelf.prune(keep, quota)).await??;
        }
        sleep(PRUNE_EVERY.min(keep)).await;
    }
}
