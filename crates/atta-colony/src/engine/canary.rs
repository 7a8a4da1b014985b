//! Judges each repository's canary, and moves the runs of a canary that has ended.
//!
//! Its decisions follow from stored state and are written by compare-and-set, so any number of replicas may run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use atta_bus::{RepoKey, RunKey, StateWatch};
use atta_client::now;
use atta_client::status::queues;
use atta_flow::model::LaneName;
use atta_flow::model::RepoName;
use atta_supervisor::activity::{self, sleep};
use atta_text::english;
use atta_warden::canary::{Action, is_rolled_back, judge, pause_suffix, refusal, runs_agents, worker_trouble};
use atta_warden::compare::compare;
use atta_wire::{CANARY_TRACK, Canary, CanaryState, State, Sweep};

use super::schedule::{QUIET_A_ROUND, TICK, Unserved, repositories, send_sweep};
use crate::runtime::peers::Workers;
use crate::runtime::process::Process;
use crate::runtime::rounds::Rounds;
use crate::telemetry::gauges;

/// The name that a decision has when no person made it.
const DECIDED_BY: &str = "warden";

struct Judge {
    worker: Arc<Process>,
    rounds: Rounds,
    /// The queues without a worker, for each repository whose canary is running.
    unserved: HashMap<RepoName, Unserved>,
}

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let mut judge = Judge { worker, rounds: Rounds::new(QUIET_A_ROUND), unserved: HashMap::new() };
    let mut watch = StateWatch::new(&[RepoKey::Canary]);
    loop {
        sleep(TICK).await;
        let (_working, mut ending) = (activity::working("a round"), Ok(()));
        watch.changed(&judge.worker.bus).await?.iter().for_each(|repo| judge.rounds.forget(repo));
        for repo in judge.rounds.due(repositories(&judge.worker, 2 * TICK).await?, Instant::now()) {
            activity::progress();
            // One repository's failure must not keep the others from being checked.
            ending = ending.and(judge.check(&repo).await.with_context(|| format!("in {repo}")));
        }
        ending?;
    }
}

impl Judge {
    async fn check(&mut self, repo: &RepoName) -> Result<()> {
        let mut canary = self.worker.bus.canary(repo).await?;
        gauges::canary_share(repo, &canary);
        if canary.state() == CanaryState::None {
            self.rounds.found_quiet(repo);
            return Ok(());
        }
        let mut workers = self.worker.peers.read();
        workers.live.retain(|one| one.track == CANARY_TRACK);
        workers.silent.retain(|one| one.track == CANARY_TRACK && one.sent_at > canary.started_at);
        if canary.state() == CanaryState::Running {
            self.rounds.forget(repo);
            if self.decide(repo, &canary, &workers).await? != Action::Wait {
                canary = self.worker.bus.canary(repo).await?;
            }
        }
        let has_ended = canary.state() != CanaryState::Running;
        let workers_left = has_ended && workers.is_sure && !workers.live.iter().any(runs_agents);
        if has_ended {
            self.clean_up(repo, &canary, workers_left).await?;
            if workers_left {
                self.rounds.found_quiet(repo);
            }
        }
        self.move_runs(repo, &canary, workers_left).await
    }

    async fn decide(&mut self, repo: &RepoName, canary: &Canary, workers: &Workers) -> Result<Action> {
        let worker = self.worker.clone();
        let Some(limits) = worker.bus.limits(repo).await? else { return Ok(Action::Wait) };
        let (bus, rules, now) = (&worker.bus, limits.canary.unwrap_or_default(), now());
        if !canary.workers_seen && workers.live.iter().any(|one| runs_agents(one) && !one.draining) {
            bus.update_canary(repo, |known| (known.workers, known.workers_seen) = (true, true)).await?;
        }
        let comparison =
            compare(&canary.id, worker.index().await?.of(repo).into_iter().map(|(_, run)| run), &rules, now);
        let trouble = worker_trouble(canary, &workers.live, &workers.silent, &rules, now)
            .or(self.unserved_queue(repo, canary, Duration::from_millis(rules.grace_millis)).await?)
            .filter(|_| workers.is_sure)
            .or(refusal(repo, &bus.pauses().await?));
        let (action, reason) =
            trouble.map_or_else(|| judge(canary, &comparison, &rules), |cause| (Action::Rollback, cause));
        if action != Action::Wait {
            let ended = comparison.measures[0].canary.runs;
            atta_client::canary::decide(&worker.client(repo, DECIDED_BY), canary, action, &reason, ended).await?;
        }
        Ok(action)
    }

    /// One pool's canary workers may be missing while those of other pools run. The runs in that pool would never
    /// end, and so never count against the canary.
    async fn unserved_queue(&mut self, repo: &RepoName, canary: &Canary, grace: Duration) -> Result<Option<String>> {
        if !canary.workers {
            return Ok(None);
        }
        let (bus, index) = (&self.worker.bus, self.worker.shared_index().recent(&self.worker.bus, TICK).await?);
        let mut queues = queues(bus, &index, &self.worker.workers()).await?;
        queues.retain(|queue| queue.track == CANARY_TRACK && queue.lane != LaneName::Effects.as_str());
        let late = self.unserved.entry(repo.to_owned()).or_default().longer_than(grace, &queues);
        let waits = index.unordered(repo).any(|run| run.canary_workers && run.state() == State::Running);
        Ok(late.first().filter(|_| waits).map(|queue| english!("canary.queue_unserved", queue = queue.name)))
    }

    async fn clean_up(&mut self, repo: &RepoName, canary: &Canary, workers_left: bool) -> Result<()> {
        let bus = &self.worker.bus;
        self.unserved.remove(repo);
        for pause in bus.pauses().await?.iter().filter(|pause| pause.agent.ends_with(&pause_suffix(repo))) {
            bus.lift_pause(&pause.pool, &pause.agent).await?;
        }
        if canary.state() == CanaryState::Promoted {
            bus.release_deposits(repo).await?;
            bus.update_canary(repo, |known| known.workers &= !(workers_left && known.id == canary.id)).await?;
        }
        Ok(())
    }

    /// Moves the running runs of a canary that was rolled back, and those whose canary workers are gone.
    async fn move_runs(&self, repo: &RepoName, canary: &Canary, workers_left: bool) -> Result<()> {
        let index = self.worker.index().await?;
        let mut sweeps = Vec::new();
        for (id, run) in index.entries(repo).filter(|(_, run)| run.state() == State::Running) {
            if run.track == CANARY_TRACK && is_rolled_back(canary, run.draw.as_ref()) {
                sweeps.push((RunKey::new(repo, id), Sweep { roll_back: true, ..Sweep::default() }));
            } else if run.canary_workers && (workers_left || !canary.workers) {
                sweeps.push((RunKey::new(repo, id), Sweep { rehome: true, ..Sweep::default() }));
            }
        }
        for (key, sweep) in sweeps {
            send_sweep(&self.worker.bus, &key, sweep).await?;
        }
        Ok(())
    }
}
