//! Finds what moving runs are owed: orders that never came, attempts whose worker is gone, and a time to wake.
//!
//! It only tells the conductor, and what it tells may be repeated, so any number of sweepers may run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Journal, LeaseState, RunKey, Source};
use atta_flow::run::Run;
use atta_wire::{Failure, FailureKind, Input, Report, State, Sweep, input};
use tokio::time::sleep;

use crate::runtime::process::Process;
use crate::runtime::suspend::SuspendWatch;

const INTERVAL: Duration = Duration::from_secs(1);

struct Watched {
    journal: Journal,
    /// The log moved since the last sweep, so the run needs no help yet.
    lively: bool,
    /// The journal has all of the log.
    current: bool,
    /// By attempt: the lease's revision, and since when it has been that.
    leases: BTreeMap<u32, (u64, Instant)>,
}

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let (bus, mut cursor, mut slept) = (&worker.bus, 0, false);
    let (mut moving, mut connections) = (BTreeMap::<RunKey, Watched>::new(), bus.connections());
    loop {
        for head in bus.log_heads("*", cursor).await? {
            cursor = cursor.max(head.sequence);
            if head.summary.state() != State::Running {
                moving.remove(&head.key);
                continue;
            }
            let fresh = |key: &RunKey| Watched {
                journal: Journal::new(key.clone()),
                lively: true,
                current: false,
                leases: BTreeMap::new(),
            };
            moving.entry(head.key).or_insert_with_key(fresh).lively = true;
        }
        // While the broker was away, or this machine asleep, nobody could renew anything.
        if std::mem::replace(&mut connections, bus.connections()) != connections || slept {
            moving.values_mut().for_each(|watched| watched.leases.clear());
        }
        for (key, watched) in &mut moving {
            let _working = worker.working("a sweep");
            if let Err(error) = sweep(&worker, watched).await {
                tracing::warn!(run = key.run, "cannot sweep: {error:#}");
                watched.leases.clear();
            }
        }
        let awake = SuspendWatch::new();
        sleep(INTERVAL).await;
        slept = awake.has_slept();
    }
}

async fn sweep(worker: &Process, watched: &mut Watched) -> Result<()> {
    let (bus, own_pool) = (&worker.bus, &worker.settings.pool);
    if std::mem::take(&mut watched.lively) {
        worker.touch();
        watched.current = false;
        return Ok(());
    }
    let due = |run: &Run| run.sleep.as_ref().map(|sleep| sleep.until <= atta_client::now());
    if watched.current && due(&watched.journal.run) == Some(false) {
        worker.stay();
        return Ok(());
    }
    bus.catch_up(&mut watched.journal).await?;
    watched.current = true;
    let (key, run) = (&watched.journal.key, &watched.journal.run);
    let orphaned = worker.settings.adopts && run.pool != *own_pool && bus.ping(Some(&run.pool)).await?.is_none();
    if orphaned || run.pool == *own_pool {
        worker.touch();
    }
    // It may be the very report that seems to be missing.
    if bus.input_waits(key).await? {
        return Ok(());
    }
    let (mut lost, mut unqueued) = (Vec::new(), false);
    for attempt in run.open_attempts() {
        let spend = match bus.lease(key, attempt.number).await? {
            LeaseState::Unclaimed => {
                unqueued |= !bus.order_waits(super::lane(worker, run, attempt), &run.id, attempt.number).await?;
                continue;
            }
            LeaseState::Held { revision, spend } => {
                let seen = watched.leases.entry(attempt.number).or_insert((revision, Instant::now()));
                if seen.0 != revision {
                    *seen = (revision, Instant::now());
                }
                // On this process's own clock, so that the clocks of two machines are never compared.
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
            ..Report::failed(attempt.number, Failure::new(FailureKind::Lost, "its worker stopped answering"))
        });
    }
    if orphaned || unqueued || due(run) == Some(true) || !lost.is_empty() {
        let sweep = Sweep { lost, pool: if orphaned { own_pool.clone() } else { String::new() }, ..Sweep::default() };
        bus.send_input(Source::Engine, key, &Input { kind: Some(input::Kind::Sweep(sweep)) }).await?;
    }
    Ok(())
}
