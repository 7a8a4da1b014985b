//! The `agents` group. It runs roles and checks, each attempt in its own actor.

mod checks;
mod citations;
mod cleanup;
mod commit;
mod exhibits;
mod material;
mod money;
mod observer;
mod preview;
mod provider_pause;
mod reproduction;
mod role;
mod session;
mod team;
mod test_owners;
mod workspace;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use atta_bus::Sender;
use atta_config::Agent;
use atta_flow::model::LaneName;
use atta_supervisor::activity::sleep;
use atta_wire::order::Work;
use atta_wire::{Brief, FailureKind, Report};

use self::checks::{evidence, grade, suite};
pub use self::team::{TeamFinding, examine_team};
use self::workspace::sandbox;
pub use self::workspace::sandbox::{caveat as sandbox_caveat, wanted_limits};
use crate::queue::attempt::{ActiveAttempt, Perform, failure};
use crate::queue::consumer::Consumer;
use crate::runtime::process::Process;
use atta_supervisor::{Child, Scope};

const LOOK_FOR_LANES: Duration = Duration::from_secs(1);
pub(crate) fn children(worker: &Arc<Process>) -> Vec<Child> {
    vec![
        lane(worker, LaneName::Checks.as_str(), worker.settings.config.checks.slots()),
        Child::helper("lanes", worker, open_lanes),
        Child::helper("janitor", worker, |worker, _| cleanup::prune(worker)),
        Child::helper("sync", worker, |worker, _| cleanup::settle(worker)),
        Child::helper("disk", worker, |worker, _| cleanup::measure(worker)),
    ]
}

fn lane(worker: &Arc<Process>, name: &str, slots: usize) -> Child {
    Consumer {
        worker: worker.clone(),
        name: name.to_owned(),
        pool: Some(worker.settings.pool.clone()),
        repo: None,
        sender: Sender::Agents,
        perform: Arc::new(Steps),
    }
    .with_slots(worker.settings.slots.unwrap_or(slots))
}

struct Steps;

#[async_trait::async_trait]
impl Perform for Steps {
    async fn perform(&self, attempt: &ActiveAttempt) -> Result<Report> {
        let report = perform(attempt).await;
        if let Err(error) = &report {
            attempt.cache().await?.examine_after(error).await?;
        }
        attempt.worker.memory_freed.notify_one();
        report
    }
}

async fn perform(attempt: &ActiveAttempt) -> Result<Report> {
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
    let caveats = match sandbox::caveat(&release.config) {
        Ok(caveat) => Vec::from_iter(caveat),
        Err(problem) => return Ok(failure(FailureKind::NoSandbox, problem.to_string())),
    };
    let report = match &attempt.order.work {
        Some(Work::Role(brief)) => {
            let play = async |brief: Brief| {
                provider_pause::guard(attempt, &brief.agent, Box::pin(role::play(attempt, &brief, &release))).await
            };
            money::reserved(attempt, brief, play).await?
        }
        Some(Work::Evidence(order)) => evidence::take(attempt, order, &release.config).await?,
        Some(Work::Checks(checks)) if let Some(seal) = attempt.order.seal.as_ref().filter(|_| checks.grades) => {
            grade::run(attempt, seal, &release.config).await?
        }
        Some(Work::Checks(checks)) if checks.baseline.is_none() && !checks.observer.is_empty() => {
            suite::conclude(attempt, observer::command(attempt, checks, &release.config).await)?
        }
        Some(Work::Checks(checks)) => suite::run(attempt, checks, &release.config).await?,
        Some(Work::Publish(_) | Work::Adopt(_) | Work::Notify(_) | Work::Merge(_)) => {
            bail!("this order is for an edge")
        }
        None => bail!("this worker does not know that kind of order"),
    };
    Ok(Report { caveats: [caveats, report.caveats].concat(), ..report })
}

/// Starts a lane for each agent. A run may have pinned an agent that this process's configuration does not name.
async fn open_lanes(worker: Arc<Process>, scope: Scope) -> Result<()> {
    let settings = &worker.settings;
    let ensure = |name: String, agent: &Agent| scope.add(lane(&worker, &name, agent.slots()));
    for (name, agent) in settings.config.agents() {
        ensure(LaneName::for_agent(name).to_string(), agent)?;
    }
    loop {
        sleep(LOOK_FOR_LANES).await;
        for name in worker.bus.busy_lanes(&settings.pool, &settings.track).await? {
            if LaneName::parse(&name).is_some_and(|lane| lane.agent().is_some()) {
                ensure(name, &Agent::default())?;
            }
        }
    }
}
