//! Keeps the list of stops true, carries on the runs that a stop has let go, and judges canaries.
//!
//! All that it decides follows from stored state and is written by compare-and-set, so any number of wardens may run.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Index, RunKey, Source};
use atta_flow::engine::EFFECTS_LANE;
use atta_warden::canary::{Action, is_rolled_back, judge, pause_suffix, refusal, runs_agents, worker_trouble};
use atta_warden::compare::compare;
use atta_warden::stops::{reconcile, stop};
use atta_warden::trips;
use atta_wire::{CANARY_TRACK, Canary, CanaryState, Input, Limits, Presence, State, Stop, Stops, Sweep, input};
use tokio::time::sleep;

use crate::runtime::lock::lock;
use crate::runtime::peers::MOURNING;
use crate::runtime::process::Process;
use crate::telemetry::gauges::Gauges;
use atta_client::status::queues;
use atta_client::stops::stop_inputs;

const TICK: Duration = Duration::from_secs(1);
/// For a repository whose runs have not moved, and for the queues.
const LOOK_AGAIN: Duration = Duration::from_secs(5);
/// Workers are replaced in less.
const UNSERVED_FOR: Duration = Duration::from_secs(60);
const TIDY_EVERY: Duration = Duration::from_secs(3600);

struct Warden {
    worker: Arc<Process>,
    /// By repository: the index's number for it at the last look, and when the next is due.
    looked: HashMap<String, (u64, Instant)>,
    tidied: HashMap<String, Instant>,
    unserved: BTreeMap<String, Instant>,
    /// Those of them that canary workers should serve.
    unserved_by_canary: Vec<String>,
    gauges: Gauges,
}

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let mut warden = Warden {
        worker,
        looked: HashMap::new(),
        tidied: HashMap::new(),
        unserved: BTreeMap::new(),
        unserved_by_canary: Vec::new(),
        gauges: Gauges::default(),
    };
    loop {
        sleep(TICK).await;
        let _working = warden.worker.working("a round");
        warden.round().await?;
    }
}

impl Warden {
    fn is_due(&mut self, repo: &str, moved: u64) -> bool {
        let due = self.looked.get(repo).is_none_or(|(known, next)| *known != moved || *next <= Instant::now());
        self.looked.extend(due.then(|| (repo.to_owned(), (moved, Instant::now() + LOOK_AGAIN))));
        due
    }

    async fn round(&mut self) -> Result<()> {
        let worker = self.worker.clone();
        let (live, _) = lock(&worker.roster).workers();
        let mut repos = worker.index().await?.repos().clone();
        for repo in live.iter().flat_map(|one| &one.repos) {
            repos.entry(repo.clone()).or_default();
        }
        if self.is_due("", 0) {
            self.mind_colony().await?;
        }
        for (repo, moved) in repos {
            crate::runtime::activity::progress();
            if self.is_due(&repo, moved)
                && let Some(limits) = worker.bus.limits(&repo).await?
            {
                self.mind_stops(&repo, &live).await?;
                self.mind_canary(&repo, &limits).await?;
                self.tidy(&repo, &limits).await?;
            }
        }
        Ok(())
    }

    async fn mind_colony(&mut self) -> Result<()> {
        let (worker, bus) = (&self.worker, &self.worker.bus);
        let ((live, silent), is_sure) = {
            let roster = lock(&worker.roster);
            (roster.workers(), roster.is_sure())
        };
        let queues = queues(bus, &*worker.index().await?, &live).await?;
        self.unserved.retain(|name, _| queues.iter().any(|queue| queue.name == *name && !queue.served));
        let of_canary =
            queues.iter().filter(|queue| !queue.served && queue.track == CANARY_TRACK && queue.lane != EFFECTS_LANE);
        self.unserved_by_canary = of_canary.map(|queue| queue.name.clone()).collect();
        let mut wanted = trips::of_workers(&live, &silent, &bus.pauses().await?);
        for queue in queues.iter().filter(|queue| !queue.served) {
            if self.unserved.entry(queue.name.clone()).or_insert_with(Instant::now).elapsed() > UNSERVED_FOR {
                wanted.push(stop(
                    "colony",
                    &queue.name,
                    "unserved",
                    "steps wait in this queue, and no worker takes from it".to_owned(),
                    "when one does",
                ));
            }
        }
        // A warden that began to listen later does not know better than the others.
        let unknown = |stop: &&Stop| match stop.reason.as_str() {
            "silent" => atta_client::now() - stop.since < MOURNING.as_micros() as i64,
            "unserved" => atta_client::now() - worker.started_at < 2 * UNSERVED_FOR.as_micros() as i64,
            _ => false,
        };
        let settle = |stops: &mut Stops| {
            let kept = stops.stops.iter().filter(|stop| stop.repo.is_empty() && (!is_sure || unknown(stop)));
            let back = |stop: &Stop| {
                live.iter().any(|one| one.worker == stop.subject)
                    || (stop.reason == "unserved" && !self.unserved.contains_key(&stop.subject))
            };
            let all = kept.filter(|stop| !back(stop)).cloned().chain(wanted.iter().cloned()).collect();
            reconcile(stops, "", all, atta_client::now());
            stops.stops.clone()
        };
        let stops = bus.update_stops(settle).await?;
        self.gauges.colony(&*worker.index().await?, &queues, &live, &stops);
        Ok(())
    }

    async fn sweep(&self, repo: &str, runs: Vec<String>, sweep: Sweep) -> Result<()> {
        for run in runs {
            let input = Input { kind: Some(input::Kind::Sweep(sweep.clone())) };
            self.worker.bus.send_input(Source::Engine, &RunKey::new(repo, &run), &input).await?;
        }
        Ok(())
    }

    async fn mind_stops(&mut self, repo: &str, live: &[Presence]) -> Result<()> {
        let (bus, known) = (&self.worker.bus, self.worker.bus.stops().await?);
        // After the stops, so that this view is no older than that of whoever raised them.
        let (mut wanted, freed) = {
            let index = self.worker.index().await?;
            let runs = index.of(repo);
            let repository = stop_inputs(bus, repo, &runs, &known).await?;
            self.gauges.spending(&repository);
            let wanted = repository.stops();

            let freed: Vec<String> = repository.freed(&wanted).map(str::to_owned).collect();
            (wanted, freed)
        };
        // Nobody expects a colony that a command has started to keep a schedule.
        if !self.worker.settings.background {
            wanted.extend(trips::of_observers(repo, &bus.observers(repo).await?, atta_client::now()));
        }
        let current = |stops: &Stops| stops.lifted.get(repo) == known.lifted.get(repo);
        bus.update_stops(|stops| current(stops).then(|| reconcile(stops, repo, wanted.clone(), atta_client::now())))
            .await?;
        let has_room = live.iter().any(|one| runs_agents(one) && one.low_disk.is_empty());
        self.sweep(repo, if has_room { freed } else { Vec::new() }, Sweep { lifted: true, ..Sweep::default() }).await
    }

    async fn mind_canary(&mut self, repo: &str, limits: &Limits) -> Result<()> {
        let (bus, rules, now) = (&self.worker.bus, limits.canary.unwrap_or_default(), atta_client::now());
        let mut canary = bus.canary(repo).await?;
        self.gauges.canary(repo, &canary);
        if canary.state() == CanaryState::None {
            return Ok(());
        }
        let ((mut live, mut silent), is_sure) = {
            let roster = lock(&self.worker.roster);
            (roster.workers(), roster.is_sure())
        };
        live.retain(|one| one.track == CANARY_TRACK);
        silent.retain(|one| one.track == CANARY_TRACK && one.sent_at > canary.started_at);
        if canary.state() == CanaryState::Running {
            self.looked.remove(repo);
            if !canary.workers_seen && live.iter().any(|one| runs_agents(one) && !one.draining) {
                bus.update_canary(repo, |known| (known.workers, known.workers_seen) = (true, true)).await?;
            }
            let comparison =
                compare(&canary.id, self.worker.index().await?.of(repo).into_iter().map(|(_, run)| run), &rules, now);
            let trouble = worker_trouble(&canary, &live, &silent, &rules, now);
            let trouble =
                trouble.or(self.stranded(repo, Duration::from_millis(rules.grace_millis)).await?).filter(|_| is_sure);
            let trouble = trouble.or(refusal(repo, &bus.pauses().await?));
            let (action, reason) =
                trouble.map_or_else(|| judge(&canary, &comparison, &rules), |cause| (Action::Rollback, cause));
            if action != Action::Wait {
                atta_client::canary::decide(
                    bus,
                    repo,
                    &canary,
                    action,
                    &reason,
                    comparison.measures[0].canary.runs,
                    "warden",
                )
                .await?;
                canary = bus.canary(repo).await?;
            }
        }
        if canary.state() != CanaryState::Running {
            for pause in bus.pauses().await?.iter().filter(|pause| pause.agent.ends_with(&pause_suffix(repo))) {
                bus.lift_pause(&pause.pool, &pause.agent).await?;
            }
        }
        let deserted = is_sure && !live.iter().any(runs_agents) && canary.state() != CanaryState::Running;
        if canary.state() == CanaryState::Promoted {
            bus.release_deposits(repo).await?;
            bus.update_canary(repo, |known| known.workers &= !(deserted && known.id == canary.id)).await?;
        }
        let [rolled_back, homeless] = strays(&*self.worker.index().await?, repo, &canary, deserted);
        self.sweep(repo, rolled_back, Sweep { roll_back: true, ..Sweep::default() }).await?;
        self.sweep(repo, homeless, Sweep { rehome: true, ..Sweep::default() }).await
    }

    /// One pool's canary workers may fail to come while the others' do. Its runs never end, and so never count.
    async fn stranded(&self, repo: &str, grace: Duration) -> Result<Option<String>> {
        let is_late = |name: &&String| self.unserved.get(*name).is_some_and(|since| since.elapsed() > grace);
        let Some(queue) = self.unserved_by_canary.iter().find(is_late) else { return Ok(None) };
        let waits =
            self.worker.index().await?.unordered(repo).any(|run| run.canary_workers && run.state() == State::Running);
        Ok(waits.then(|| format!("no canary worker takes from the queue {queue}")))
    }

    /// Logs and checkpoints stay for good, since they may be all that there is of some work.
    async fn tidy(&mut self, repo: &str, limits: &Limits) -> Result<()> {
        let keep = Duration::from_millis(limits.keep_transcripts_millis);
        if self.tidied.get(repo).is_some_and(|at| at.elapsed() < TIDY_EVERY.min(keep)) {
            return Ok(());
        }
        self.tidied.insert(repo.to_owned(), Instant::now());
        for key in self.worker.bus.transcripts(repo).await? {
            let known = self.worker.index().await?.get(repo, &key.run).cloned();
            // A trial is in no index, and nobody carries one on.
            let (finished, at) = match known {
                Some(run) => (matches!(run.state(), State::Done | State::Cancelled), run.updated_at),
                None => self
                    .worker
                    .bus
                    .journal(key.clone())
                    .await
                    .map(|trial| (trial.run.halt.is_some(), trial.run.updated_at))?,
            };
            if finished && atta_client::now() - at > keep.as_micros() as i64 {
                self.worker.bus.drop_transcript(&key).await?;
            }
            crate::runtime::activity::progress();
        }
        Ok(())
    }
}

/// The moving runs of a canary that has been rolled back, and those whose workers are gone.
fn strays(index: &Index, repo: &str, canary: &Canary, deserted: bool) -> [Vec<String>; 2] {
    let mut strays = [Vec::new(), Vec::new()];
    for (id, run) in index.of(repo).into_iter().filter(|(_, run)| run.state() == State::Running) {
        if run.track == CANARY_TRACK && is_rolled_back(canary, run.draw.as_ref()) {
            strays[0].push(id.to_owned());
        } else if run.canary_workers && (deserted || !canary.workers) {
            strays[1].push(id.to_owned());
        }
    }
    strays
}
