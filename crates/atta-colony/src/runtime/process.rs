//! What the actors of one process share: the connection, the settings, caches and locks.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Bus, Index, Schedule, SharedIndex, random_id};
use atta_client::{RepoClient, now};
use atta_config::{Release, Timing};
use atta_flow::model::ReleaseId;
use atta_flow::model::RepoName;
use atta_git::Cache;
use atta_supervisor::Registry;
use atta_text::english;
use atta_wire::Presence;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::news::News;
use super::peers::Peers;
use super::settings::{Group, Settings};
use super::state_guard::StateGuard;

const CACHED_RELEASES: NonZeroUsize = NonZeroUsize::new(16).unwrap();
/// A timer stands still while the machine sleeps, so a long wait is made of shorter ones.
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 60);

pub struct Process {
    pub bus: Bus,
    pub settings: Settings,
    pub(crate) id: String,
    pub(crate) started_at: i64,
    pub(crate) listens: OnceLock<String>,
    pub(crate) actors: Registry,
    pub(crate) peers: Peers,
    pub(crate) news: News,
    pub(crate) guard: StateGuard,
    /// Once this is cancelled, no lane takes another step.
    pub(crate) draining: CancellationToken,
    /// The running attempts of all lanes.
    pub(crate) steps: TaskTracker,
    /// The running attempts of agents and checks. Autoscaling counts these.
    pub(crate) agent_steps: TaskTracker,
    /// The latest result of `check_disk`.
    low_disk: Mutex<Option<String>>,
    /// A step waits on this while another is making room.
    disk_turn: Mutex<()>,
    /// A step notifies this when it has freed much memory.
    pub(crate) memory_freed: Notify,
    index: SharedIndex,
    releases: Mutex<LruCache<ReleaseId, Arc<Release>>>,
    locks: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    /// The last time that was read for each schedule.
    schedules: Mutex<HashMap<Schedule, i64>>,
    active: Mutex<Instant>,
    needed: Mutex<Instant>,
}

impl Process {
    pub fn new(bus: Bus, settings: Settings) -> Arc<Self> {
        let process = Self {
            bus,
            news: News::new(settings.repositories.iter().map(|repository| repository.name.clone())),
            guard: StateGuard::new(&settings),
            settings,
            id: random_id(10),
            started_at: now(),
            listens: OnceLock::new(),
            actors: Registry::default(),
            peers: Peers::default(),
            draining: CancellationToken::new(),
            steps: TaskTracker::new(),
            agent_steps: TaskTracker::new(),
            low_disk: Mutex::default(),
            disk_turn: Mutex::default(),
            memory_freed: Notify::new(),
            index: SharedIndex::default(),
            releases: Mutex::new(LruCache::new(CACHED_RELEASES)),
            locks: Mutex::default(),
            schedules: Mutex::default(),
            active: Mutex::new(Instant::now()),
            needed: Mutex::new(Instant::now()),
        };
        if process.settings.runs(Group::Agents) {
            process.check_disk();
        }
        Arc::new(process)
    }

    /// Acts on `repo` in the name of `requester`, from this worker's pool and track.
    pub fn client(&self, repo: &RepoName, requester: &str) -> RepoClient {
        RepoClient {
            bus: self.bus.clone(),
            repo: repo.to_owned(),
            pool: self.settings.pool.clone(),
            track: self.settings.track.clone(),
            requester: requester.to_owned(),
            via: atta_wire::Via::Atta,
        }
    }

    /// Returns true for one replica in each period. A stored time far in the future came from a wrong clock, so it
    /// also counts as due.
    pub(crate) async fn is_due(&self, schedule: &Schedule, timing: impl Into<Timing>) -> Result<bool> {
        let timing = timing.into();
        let due = |last: i64| Some(now()).filter(|now| timing.wait(last, *now).is_zero());
        if !timing.starts_at_once() {
            self.last_time(schedule, &timing).await?;
        }
        // Other replicas only advance the time, so what is not due by the last reading needs no new reading.
        if self.schedules.lock().get(schedule).is_some_and(|last| due(*last).is_none()) {
            return Ok(false);
        }
        let read = |last: i64| {
            let next = due(last);
            self.schedules.lock().insert(schedule.clone(), next.unwrap_or(last));
            next
        };
        let moved = self.bus.move_time(schedule, read).await;
        Ok(moved.inspect_err(|_| _ = self.schedules.lock().remove(schedule))?.is_some())
    }

    /// Returns when a task last ran, or 0. For one that waits for its first time, that is when it was first seen.
    pub(crate) async fn last_time(&self, schedule: &Schedule, timing: &Timing) -> Result<i64> {
        let known = self.schedules.lock().get(schedule).copied();
        if let Some(last) = known.filter(|last| !timing.wait(*last, now()).is_zero()) {
            return Ok(last);
        }
        let mut last = self.bus.time(schedule).await?;
        if last == 0 && !timing.starts_at_once() {
            last = self.bus.move_time(schedule, |last| Some(if last == 0 { now() } else { last })).await?.unwrap_or(0);
        }
        self.schedules.lock().insert(schedule.clone(), last);
        Ok(last)
    }

    /// Returns the time until `is_due` or `last_time` is worth calling again.
    pub(crate) fn until_due(&self, schedule: &Schedule, timing: impl Into<Timing>) -> Duration {
        let last = self.schedules.lock().get(schedule).copied().unwrap_or(0);
        timing.into().wait(last, now()).min(LONGEST_WAIT)
    }

    /// Takes no more steps, and waits up to `drain` for the running ones to finish.
    pub async fn drain(&self) {
        self.draining.cancel();
        self.steps.close();
        let _ = tokio::time::timeout(self.settings.config.colony.drain(), self.steps.wait()).await;
    }

    /// Returns an up-to-date snapshot of the summaries of all runs.
    pub async fn index(&self) -> Result<Arc<Index>> {
        self.index.current(&self.bus).await
    }

    pub fn shared_index(&self) -> &SharedIndex {
        &self.index
    }

    /// Returns the workers whose heartbeats this process hears.
    pub fn workers(&self) -> Vec<Presence> {
        self.peers.read().live
    }

    /// Makes room on the disk, and returns why no step can start if there is still too little. This call may block.
    pub(crate) fn check_disk(&self) -> Option<String> {
        let (dir, wanted) = (&self.settings.dir, self.settings.config.colony.min_free_mb);
        let _turn = self.disk_turn.lock();
        let is_low = !super::disk::ensure_room(&self.settings);
        let cause = is_low.then(|| english!("worker.low_disk", wanted, folder = dir.display().to_string()));
        self.low_disk.lock().clone_from(&cause);
        cause
    }

    /// Returns the latest result of `check_disk`.
    pub(crate) fn low_disk(&self) -> Option<String> {
        self.low_disk.lock().clone()
    }

    /// Returns the time since the process last had a run to advance or a command to answer.
    pub fn idle(&self) -> Duration {
        self.active.lock().elapsed()
    }

    /// Resets the time that `idle` returns.
    pub fn touch(&self) {
        *self.active.lock() = Instant::now();
    }

    /// Returns the time since the process last saw a sleeping run or a pull request. One worker must stay for those.
    pub fn unneeded(&self) -> Duration {
        self.needed.lock().elapsed()
    }

    /// Keeps the time that `unneeded` returns at zero for this long.
    pub(crate) fn stay(&self, time: Duration) {
        let mut needed = self.needed.lock();
        *needed = (*needed).max(Instant::now() + time);
    }

    /// Returns true if a later command has started a worker with another environment, which takes all new runs.
    pub fn is_superseded(&self) -> bool {
        let current = || std::fs::read_to_string(self.settings.dir.join("pool"));
        self.settings.background && current().is_ok_and(|pool| pool != self.settings.pool)
    }

    pub async fn release(&self, name: &ReleaseId) -> Result<Arc<Release>> {
        if let Some(release) = self.releases.lock().get(name) {
            return Ok(release.clone());
        }
        let release = Arc::new(atta_client::releases::load(&self.bus, name).await?);
        self.releases.lock().put(name.to_owned(), release.clone());
        Ok(release)
    }

    /// Takes a named lock. Steps that would do the same work take it, so that the later ones find the work done.
    pub(crate) async fn exclusive(&self, name: String) -> tokio::sync::OwnedMutexGuard<()> {
        let mutex = {
            let mut locks = self.locks.lock();
            locks.retain(|_, mutex| Arc::strong_count(mutex) > 1);
            locks.entry(name).or_default().clone()
        };
        mutex.lock_owned().await
    }

    pub(crate) fn cache(&self, repo: &RepoName) -> Cache {
        Cache::of(&self.settings.dir, repo)
    }
}
