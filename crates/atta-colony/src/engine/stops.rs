//! The warden. It keeps the list of stops up to date, and continues the runs whose stop has cleared.
//!
//! Its decisions follow from stored state and are written by compare-and-set, so any number of wardens may run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use atta_bus::{RepoKey, RunKey, StateWatch};
use atta_client::now;
use atta_client::status::queues;
use atta_client::stops::stop_inputs;
use atta_flow::model::RepoName;
use atta_supervisor::activity::{self, sleep};
use atta_text::english;
use atta_warden::canary::runs_agents;
use atta_warden::stops::{Reason, end_upgrade, lifted_at, reconcile, stop};
use atta_warden::trips;
use atta_wire::{Stop, Stops, Sweep};

use super::schedule::{QUIET_A_ROUND, RECHECK, TICK, Unserved, repositories, send_sweep};
use super::set_aside;
use crate::runtime::peers::{FORGET_AFTER, Workers};
use crate::runtime::process::Process;
use crate::runtime::rounds::Rounds;
use crate::telemetry::gauges;

/// Replacing a worker takes less time than this.
const UNSERVED_FOR: Duration = Duration::from_secs(60);

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let (mut rounds, mut unserved) = (Rounds::new(QUIET_A_ROUND), Unserved::default());
    let (mut watch, mut colony_due) = (StateWatch::new(&[RepoKey::Limits, RepoKey::Observers]), Instant::now());
    worker.bus.update_stops(end_upgrade).await?;
    loop {
        sleep(TICK).await;
        let _working = activity::working("a round");
        let (repos, mut ending) = (repositories(&worker, Duration::ZERO).await?, Ok(()));
        if colony_due <= Instant::now() {
            colony_due = Instant::now() + RECHECK;
            ending = check_colony(&worker, &mut unserved).await;
        }
        watch.changed(&worker.bus).await?.iter().for_each(|repo| rounds.forget(repo));
        for repo in &rounds.due(repos, Instant::now()) {
            activity::progress();
            match check_repository(&worker, repo).await.with_context(|| format!("in {repo}")) {
                Ok(true) => rounds.found_quiet(repo),
                // One repository's failure must not keep the others from being checked.
                other => ending = ending.and(other.map(drop)),
            }
        }
        ending?;
    }
}

async fn check_colony(worker: &Process, unserved: &mut Unserved) -> Result<()> {
    let (bus, Workers { live, silent, is_sure }) = (&worker.bus, worker.peers.read());
    let queues = queues(bus, &*worker.shared_index().recent(bus, TICK).await?, &live).await?;
    let mut wanted = trips::of_workers(&live, &silent, &bus.pauses().await?);
    for queue in unserved.longer_than(UNSERVED_FOR, &queues) {
        let message = english!(
            "stop.unserved",
            repos = atta_text::some_of(&Vec::from_iter(queue.unserved_repos.iter().cloned()))
        );
        wanted.push(stop(Reason::Unserved, &queue.name, message, english!("stop.unserved_until")));
    }
    // A warden that started later knows less than the others, so it keeps the stops that it cannot disprove.
    let may_be_true = |stop: &&Stop| {
        let (reason, is_heard) = (Reason::of(stop), live.iter().any(|one| one.worker == stop.subject));
        if reason == Reason::Silent {
            !is_heard && (!is_sure || now() - stop.since < FORGET_AFTER.as_micros() as i64)
        } else if reason == Reason::Unserved {
            let is_new = now() - worker.started_at < 2 * UNSERVED_FOR.as_micros() as i64;
            unserved.contains(&stop.subject) && (!is_sure || is_new)
        } else {
            !is_sure
        }
    };
    let update = |stops: &mut Stops| {
        let kept = stops.stops.iter().filter(|stop| stop.repo.is_empty()).filter(may_be_true);
        let all = kept.chain(&wanted).cloned().collect();
        reconcile(stops, None, all, now());
        stops.clone()
    };
    set_aside::retry(worker, &bus.update_stops(update).await?).await
}

/// Returns true if the repository has no stop, and no run that waits to continue.
async fn check_repository(worker: &Process, repo: &RepoName) -> Result<bool> {
    let bus = &worker.bus;
    if bus.limits(repo).await?.is_none() {
        return Ok(true);
    } else if bus.is_forgotten(repo).await? {
        gauges::no_spending(repo);
        return bus.update_stops(|stops| atta_warden::stops::forget(stops, repo)).await.map(|()| true);
    }
    let known = bus.stops().await?;
    // The index is read after the stops, so it is no older than that of the warden that raised them.
    let index = worker.index().await?;
    let runs = index.of(repo);
    let state = stop_inputs(bus, repo, &runs, &known).await?;
    gauges::spending(&state);
    let mut wanted = state.stops();
    let freed: Vec<_> = state.freed(&wanted).map(|run| RunKey::new(repo, run)).collect();
    // A colony that a command has started keeps no schedule.
    if !worker.settings.background {
        wanted.extend(trips::of_observers(repo, &bus.observers(repo).await?, now()));
    }
    let is_current = |stops: &Stops| {
        let is_same = |reason: &Reason| lifted_at(stops, repo, reason) == lifted_at(&known, repo, reason);
        [Reason::Failures, Reason::Rejections].iter().all(is_same)
    };
    let mut updated = known.clone();
    reconcile(&mut updated, Some(repo), wanted.clone(), now());
    if updated != known {
        bus.update_stops(|stops| is_current(stops).then(|| reconcile(stops, Some(repo), wanted.clone(), now())))
            .await?;
    }
    let is_quiet = freed.is_empty() && updated.stops.iter().all(|stop| stop.repo != repo);
    if !freed.is_empty() && worker.workers().iter().any(|one| runs_agents(one) && one.low_disk.is_empty()) {
        for key in freed {
            send_sweep(bus, &key, Sweep { lifted: true, ..Sweep::default() }).await?;
        }
    }
    Ok(is_quiet)
}
