//! The summary of every run. It is read from the last record of each log, so no log is replayed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_flow::model::{RepoName, RunId};
use atta_wire::Summary;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::{Bus, LogHead};

/// The runs of one repository, by id. Copies of an index share the parts that have not changed.
type Runs = Arc<BTreeMap<Arc<RunId>, Arc<Summary>>>;

#[derive(Clone, Default)]
pub struct Index {
    repos: BTreeMap<RepoName, Runs>,
    /// The sequence number of each repository's last record.
    moved: BTreeMap<RepoName, u64>,
    cursor: u64,
}

impl Index {
    /// Makes an index of heads in any order, one for each run. They have all records up to `cursor`.
    pub fn with(mut heads: Vec<LogHead>, cursor: u64) -> Self {
        let mut index = Self::default();
        heads.sort_unstable_by_key(|head| head.sequence);
        index.add(heads);
        Self { cursor, ..index }
    }

    /// Reads what is new. Every call must give the same `repo`. `None` stands for all repositories.
    pub async fn refresh(&mut self, bus: &Bus, repo: Option<&RepoName>) -> Result<()> {
        self.add(bus.log_heads(repo, self.cursor).await?);
        Ok(())
    }

    fn add(&mut self, heads: Vec<LogHead>) {
        let known = self.cursor;
        for head in heads.into_iter().filter(|head| head.sequence > known) {
            self.cursor = self.cursor.max(head.sequence);
            if !head.summary.trial {
                self.moved.insert(head.key.repo.clone(), head.sequence);
                let runs = Arc::make_mut(self.repos.entry(head.key.repo).or_default());
                runs.insert(head.key.run.into(), Arc::new(head.summary));
            }
        }
    }

    /// Returns each repository that has runs, with a number that grows whenever one of its runs changes.
    pub fn repos(&self) -> &BTreeMap<RepoName, u64> {
        &self.moved
    }

    pub fn get(&self, repo: &RepoName, run: &RunId) -> Option<&Summary> {
        self.repos.get(repo)?.get(run).map(Arc::as_ref)
    }

    /// Returns a repository's runs with their ids, oldest first.
    pub fn of(&self, repo: &RepoName) -> Vec<(&RunId, &Summary)> {
        let mut runs: Vec<_> = self.entries(repo).collect();
        runs.sort_unstable_by_key(|(id, run)| (run.created_at, *id));
        runs
    }

    /// Returns a repository's runs with their ids, in no useful order.
    pub fn entries<'a>(&'a self, repo: &RepoName) -> impl Iterator<Item = (&'a RunId, &'a Summary)> + use<'a> {
        self.repos.get(repo).into_iter().flat_map(|runs| runs.iter()).map(|(id, run)| (&**id, &**run))
    }

    pub fn unordered(&self, repo: &RepoName) -> impl Iterator<Item = &Summary> {
        self.entries(repo).map(|(_, run)| run)
    }

    pub fn all(&self) -> impl Iterator<Item = &Summary> {
        self.repos.values().flat_map(|runs| runs.values()).map(Arc::as_ref)
    }
}

/// One index of all repositories, for a whole process. Clones share it.
///
/// Readers get snapshots, and no lock is held while the broker answers, so a slow reader delays no other.
#[derive(Clone, Default)]
pub struct SharedIndex(Arc<OnceCell<Mutex<Snapshot>>>);

#[derive(Clone)]
struct Snapshot {
    index: Arc<Index>,
    /// The index has every record that was stored before this moment.
    read_at: Instant,
}

impl SharedIndex {
    /// Returns a snapshot with every record that was stored before the call.
    pub async fn current(&self, bus: &Bus) -> Result<Arc<Index>> {
        self.recent(bus, Duration::ZERO).await
    }

    /// Returns a snapshot that is at most `age` old. It asks the broker only if the last one is older.
    pub async fn recent(&self, bus: &Bus, age: Duration) -> Result<Arc<Index>> {
        let asked = Instant::now();
        // The first reading is large, so all callers wait for the same one.
        let load = async || {
            let (read_at, mut index) = (Instant::now(), Index::default());
            index.refresh(bus, None).await?;
            anyhow::Ok(Mutex::new(Snapshot { index: Arc::new(index), read_at }))
        };
        let shared = self.0.get_or_try_init(load).await?;
        let cursor = match &*shared.lock() {
            known if known.read_at + age >= asked => return Ok(known.index.clone()),
            known => known.index.cursor,
        };
        let heads = bus.log_heads(None, cursor).await?;
        let mut known = shared.lock();
        if !heads.is_empty() {
            Arc::make_mut(&mut known.index).add(heads);
        }
        known.read_at = known.read_at.max(asked);
        Ok(known.index.clone())
    }
}
