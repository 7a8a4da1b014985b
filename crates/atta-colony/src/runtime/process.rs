//! What the actors of one process share: the connection, the process's own settings, and caches.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Bus, Index, random_id};
use atta_client::RepoClient;
use atta_config::Release;
use atta_git::Shelf;
use atta_wire::{Message, Presence, ReleaseFiles};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::activity::{self, Pulses, Working};
use super::lock::lock;
use super::peers::Roster;
use super::settings::Settings;

const RELEASES_KEPT: usize = 16;

/// What a process's actors share.
pub struct Process {
    pub bus: Bus,
    pub settings: Settings,
    pub(crate) id: String,
    pub(crate) started_at: i64,
    pub(crate) listens: OnceLock<String>,
    pub(crate) pulses: Pulses,
    pub(crate) roster: Mutex<Roster>,
    /// Once it is cancelled, no lane takes another step.
    pub(crate) draining: CancellationToken,
    pub(crate) steps: TaskTracker,
    index: tokio::sync::Mutex<Index>,
    releases: Mutex<HashMap<String, Arc<Release>>>,
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    times: Mutex<HashMap<String, i64>>,
    active: Mutex<Instant>,
    needed: Mutex<Instant>,
}

impl Process {
    /// True for one replica in each period. A time in the future is a clock that was wrong.
    pub(crate) async fn is_due(&self, name: &str, every: std::time::Duration) -> anyhow::Result<bool> {
        let due = |last: i64| Some(atta_client::now()).filter(|now| now.abs_diff(last) >= every.as_micros() as u64);
        // Others only ever move it on, so what is not due by the last reading needs no new one.
        if lock(&self.times).get(name).is_some_and(|last| due(*last).is_none()) {
            return Ok(false);
        }
        let read = |last: i64| {
            lock(&self.times).insert(name.to_owned(), last);
            due(last)
        };
        Ok(self.bus.move_time(name, read).await?.is_some())
    }

    pub fn new(bus: Bus, settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            bus,
            settings,
            id: random_id(10),
            started_at: atta_client::now(),
            listens: OnceLock::new(),
            pulses: Pulses::default(),
            roster: Mutex::default(),
            draining: CancellationToken::new(),
            steps: TaskTracker::new(),
            index: Default::default(),
            releases: Mutex::default(),
            turns: Mutex::default(),
            times: Mutex::default(),
            active: Mutex::new(Instant::now()),
            needed: Mutex::new(Instant::now()),
        })
    }

    /// Acts on `repo` in the name of `requester`, from this worker's pool and track.
    pub fn client(&self, repo: &str, requester: &str) -> RepoClient {
        RepoClient {
            bus: self.bus.clone(),
            repo: repo.to_owned(),
            pool: self.settings.pool.clone(),
            track: self.settings.track.clone(),
            requester: requester.to_owned(),
        }
    }

    /// Takes no more steps, and gives those under way their time to finish.
    pub async fn drain(&self) {
        self.draining.cancel();
        self.steps.close();
        let _ = tokio::time::timeout(self.settings.config.colony.drain(), self.steps.wait()).await;
    }

    /// Of all the colony's runs, up to date.
    pub async fn index(&self) -> Result<tokio::sync::MutexGuard<'_, Index>> {
        let mut index = self.index.lock().await;
        index.refresh(&self.bus, "*").await?;
        Ok(index)
    }

    /// Those whose heartbeats it hears.
    pub fn workers(&self) -> Vec<Presence> {
        lock(&self.roster).workers().0
    }

    pub(crate) fn working(&self, at: &str) -> Working {
        activity::working(at, self.settings.config.colony.stuck())
    }

    /// Why no step can start here, if the disk is too full.
    pub(crate) fn low_disk(&self) -> Option<String> {
        let (dir, wanted) = (&self.settings.dir, self.settings.config.colony.min_free_mb);
        let free = Shelf(dir.clone()).free_bytes().ok()? / 1_000_000;
        (free < wanted).then(|| format!("less than min_free_mb, {wanted} MB, is free under {}", dir.display()))
    }

    /// How long ago it last had a run to move or a command to answer.
    pub fn idle(&self) -> Duration {
        lock(&self.active).elapsed()
    }

    /// How long ago it last saw a sleeping run or a pull request, which any one worker must stay for.
    pub fn unneeded(&self) -> Duration {
        lock(&self.needed).elapsed()
    }

    pub(crate) fn stay(&self) {
        *lock(&self.needed) = Instant::now();
    }

    /// A later command has started a worker with another environment, which is to take all new runs.
    pub fn is_superseded(&self) -> bool {
        let current = || std::fs::read_to_string(self.settings.dir.join("pool"));
        self.settings.background && current().is_ok_and(|pool| pool != self.settings.pool)
    }

    pub fn touch(&self) {
        *lock(&self.active) = Instant::now();
    }

    pub async fn release(&self, name: &str) -> Result<Arc<Release>> {
        if let Some(release) = lock(&self.releases).get(name) {
            return Ok(release.clone());
        }
        let release = Arc::new(Release::parse(ReleaseFiles::decode(self.bus.blob(name).await?.as_slice())?)?);
        let mut releases = lock(&self.releases);
        if releases.len() >= RELEASES_KEPT {
            releases.clear();
        }
        releases.insert(name.to_owned(), release.clone());
        Ok(release)
    }

    /// Lets steps of this process that would do the same work take turns, so that the later ones find it done.
    pub(crate) async fn turn(&self, what: String) -> tokio::sync::OwnedMutexGuard<()> {
        let turn = {
            let mut turns = lock(&self.turns);
            turns.retain(|_, turn| Arc::strong_count(turn) > 1);
            turns.entry(what).or_default().clone()
        };
        turn.lock_owned().await
    }

    pub(crate) fn repo_dir(&self, repo: &str) -> PathBuf {
        self.settings.dir.join("repos").join(repo)
    }

    pub(crate) fn shelf(&self, repo: &str) -> Shelf {
        Shelf(self.repo_dir(repo).join("checkouts"))
    }
}
