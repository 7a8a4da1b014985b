//! The sweeper. It finds running runs that need help: an order is missing, a worker is gone, or a sleep is over.
//!
//! It also leaves steers in the leases of sessions. Apart from that it only tells the conductor. A repeat does no harm,
//! so any number of sweepers may run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Journal, LeaseState, RunKey, Unreadable};
use atta_flow::model::{AttemptNo, Job};
use atta_flow::run::Run;
use atta_supervisor::activity::{self, sleep};
use atta_supervisor::catch_panic;
use atta_text::english;
use atta_warden::stops::paused_for;
use atta_wire::{Failure, FailureKind, Report, State, Sweep};

use super::lanes::lane;
use super::schedule::send_sweep;
use crate::runtime::process::Process;
use crate::runtime::suspend::SuspendWatch;

const INTERVAL: Duration = Duration::from_secs(1);

struct Watched {
    journal: Journal,
    /// The log has grown since the last sweep, so the run needs no help yet.
    just_moved: bool,
    /// The journal has all of the log.
    is_caught_up: bool,
    /// The log cannot be read, and the conductor has been told.
    is_damaged: bool,
    /// For each attempt, the revision of its lease and the time at which that revision was first seen.
    leases: BTreeMap<AttemptNo, (u64, Instant)>,
}

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let (bus, mut cursor, mut slept) = (&worker.bus, 0, false);
    let (mut moving, mut connections) = (BTreeMap::<RunKey, Watched>::new(), bus.connections());
    loop {
        for head in bus.log_heads(None, cursor).await? {
            cursor = cursor.max(head.sequence);
            if head.summary.state() != State::Running {
                moving.remove(&head.key);
                continue;
            }
            let fresh = |key: &RunKey| Watched {
                journal: Journal::new(key.clone()),
                just_moved: true,
                is_caught_up: false,
                is_damaged: false,
                leases: BTreeMap::new(),
            };
            moving.entry(head.key).or_insert_with_key(fresh).just_moved = true;
        }
        // No lease could be renewed while the broker was unreachable or this machine slept.
        if std::mem::replace(&mut connections, bus.connections()) != connections || slept {
            moving.values_mut().for_each(|watched| watched.leases.clear());
        }
        for (key, watched) in &mut moving {
            let _working = activity::working("a sweep");
            if let Err(error) = catch_panic(sweep(&worker, watched)).await {
                tracing::warn!(repo = key.repo.as_str(), run = key.run.as_str(), "cannot sweep: {error:#}");
                watched.leases.clear();
            }
        }
        let suspend = SuspendWatch::new();
        sleep(INTERVAL).await;
        slept = suspend.has_slept();
    }
}

async fn sweep(worker: &Process, watched: &mut Watched) -> Result<()> {
    let (bus, own_pool) = (&worker.bus, &worker.settings.pool);
    if std::mem::take(&mut watched.just_moved) {
        worker.touch();
        (watched.is_caught_up, watched.is_damaged) = (false, false);
        return Ok(());
    } else if watched.is_damaged {
        return Ok(());
    }
    let due = |run: &Run| run.status.sleep().map(|sleep| sleep.until.0 <= atta_client::now());
    if watched.is_caught_up && due(watched.journal.run()?) == Some(false) {
        worker.stay(Duration::ZERO);
        return Ok(());
    }
    match bus.catch_up(&mut watched.journal).await {
        // The conductor will fail in the same way, and raise a stop.
        Err(error) if error.is::<Unreadable>() => {
            watched.journal = Journal::new(watched.journal.key.clone());
            send_sweep(bus, &watched.journal.key, Sweep::default()).await?;
            watched.is_damaged = true;
            return Ok(());
        }
        other => watched.is_caught_up = other.map(|_| true)?,
    }
    let (key, run) = (&watched.journal.key, watched.journal.run()?);
    let orphaned = worker.settings.adopts
        && run.placement.pool != *own_pool
        && bus.ping(Some(&run.placement.pool)).await?.is_none();
    if orphaned || run.placement.pool == *own_pool {
        worker.touch();
    }
    // A waiting input may be the report that seems to be missing.
    if bus.input_waits(key).await? {
        return Ok(());
    }
    let (mut lost, mut unqueued) = (Vec::new(), false);
    for attempt in run.open_attempts() {
        let spend = match bus.lease(key, attempt.number).await? {
            LeaseState::Unclaimed => {
                unqueued |= !bus.order_waits(lane(worker, run, attempt), &run.header.id, attempt.number).await?;
                continue;
            }
            LeaseState::Held { revision, spend } => {
                let steers = Vec::from_iter(run.steers.since(attempt.number).cloned());
                if attempt.job == Job::Role && !steers.is_empty() {
                    bus.pass_on_steers(key, attempt.number, &steers).await?;
                }
                let seen = watched.leases.entry(attempt.number).or_insert((revision, Instant::now()));
                if seen.0 != revision {
                    *seen = (revision, Instant::now());
                }
                // This uses only this process's clock, so the clocks of two machines are never compared.
                if seen.1.elapsed() < worker.settings.config.colony.lease()
                    || !bus.expire(key, attempt.number, revision, spend.clone()).await?
                {
                    continue;
                }
                spend
            }
            LeaseState::Revoked { spend } => spend,
        };
        lost.push(Report {
            spend,
            ..Report::failed(attempt.number.get(), Failure::new(FailureKind::Lost, english!("worker.lost")))
        });
    }
    // A lane that several repositories share drops the orders of one that is paused.
    unqueued = unqueued && paused_for(&bus.stops().await?, &key.repo).is_none_or(|pause| pause.repo.is_empty());
    let has_other_cause = orphaned || unqueued || due(run) == Some(true);
    if !has_other_cause && lost.is_empty() {
        return Ok(());
    }
    // An attempt whose report was set aside is not lost, and a sweep that was set aside is retried by the warden.
    let set_aside = bus.set_aside(Some(key)).await?.inputs;
    lost.retain(|report| set_aside.iter().all(|input| input.attempt != report.attempt));
    if (has_other_cause || !lost.is_empty()) && !set_aside.iter().any(|input| input.is_sweep) {
        let pool = if orphaned { own_pool.clone() } else { String::new() };
        send_sweep(bus, key, Sweep { lost, pool, ..Sweep::default() }).await?;
    }
    Ok(())
}
