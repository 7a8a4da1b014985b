//! Starts and stops the broker and the background worker.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};
use atta_bus::waits::waiting_for;
use atta_bus::{Address, Backup, Bus};
use atta_client::{DEFAULT_POOL, Repository};
use atta_sandbox::Lock;
use atta_sandbox::durable::write_private;
use atta_text::{english, tail};
use atta_wire::{LOG_FORMAT, Problem};
use futures_util::future::try_join_all;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, timeout};

use super::pool;
use crate::broker::{LocalBroker, PATIENCE, detach, terminate};
use crate::colony_folder;
use crate::place::Place;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
const POLITE: Duration = Duration::from_millis(300);
/// A restore fills a store in this folder.
const SPARE: &str = "restoring";
const MAX_LOG_BYTES: u64 = 10 << 20;

#[derive(Clone)]
pub struct LocalColony {
    pub broker: LocalBroker,
    pub(super) home: PathBuf,
    pub(super) dir: PathBuf,
    pub(super) repository: Repository,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// The command only reads, so any worker will do.
    AnyWorker,
    /// The command needs a worker with its own environment and settings.
    OwnWorker,
}

impl LocalColony {
    pub fn new(home: &Path, dir: PathBuf, repository: Repository) -> Self {
        Self { broker: LocalBroker::new(home, &dir), home: home.to_owned(), dir, repository }
    }

    pub fn log(&self) -> PathBuf {
        self.dir.join("worker.log")
    }

    pub fn was_shut_down(&self) -> bool {
        self.dir.join("down").exists()
    }

    /// While this lock is held, no other process starts or stops a part of the colony.
    pub(super) async fn lock(&self) -> Result<Lock> {
        self.broker.create_dir()?;
        let lock = waiting_for(|| english!("waits.other_command"), Lock::wait(&self.dir.join("turn"))).await?;
        colony_folder::claim(&self.repository)?;
        Ok(lock)
    }

    pub(super) async fn start_broker(&self) -> Result<(Bus, Address)> {
        let _ = fs::remove_file(self.dir.join("down"));
        let address = self.broker.ensure().await?;
        Ok((Bus::create(&address).await?, address))
    }

    /// Runs `act` while no worker can start. If no worker is running, the broker is stopped afterwards.
    pub async fn with_broker<T>(&self, act: impl AsyncFnOnce(&Bus) -> Result<T>) -> Result<T> {
        let _lock = self.lock().await?;
        let done = act(&self.start_broker().await?.0).await;
        if self.workers().is_empty() {
            self.broker.stop().await?;
        }
        done
    }

    /// Starts what is missing, and returns the pool that will serve this command's run.
    pub async fn ensure(&self, need: Need) -> Result<(Bus, String)> {
        let config = match need {
            Need::OwnWorker => self.repository.config()?,
            Need::AnyWorker => self.repository.last_valid_config().unwrap_or_default(),
        };
        let _lock = self.lock().await?;
        let (bus, address) = self.start_broker().await?;
        // After a restart of the broker, running workers need a moment to reconnect.
        let deadline = Instant::now() + Duration::from_secs(2);
        while !self.workers().is_empty() && bus.ping(None).await?.is_none() && Instant::now() < deadline {
            sleep(Duration::from_millis(20)).await;
        }
        if let Some(worker) = bus.ping((need == Need::OwnWorker).then_some(DEFAULT_POOL)).await? {
            return Ok((bus, worker.pool));
        }
        let pool = pool::name(&self.repository, &config, &address)?;
        write_private(&self.dir.join("pool"), &pool)?;
        if bus.ping(Some(&pool)).await?.is_none() {
            self.stop_older_workers().await?;
            self.start_worker(&bus, &pool).await?;
        }
        Ok((bus, pool))
    }

    async fn start_worker(&self, bus: &Bus, pool: &str) -> Result<()> {
        if fs::metadata(self.log()).is_ok_and(|metadata| metadata.len() > MAX_LOG_BYTES) {
            fs::rename(self.log(), self.log().with_extension("old"))?;
        }
        let log = fs::File::options().append(true).create(true).open(self.log())?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["serve", "--background", pool])
            .current_dir(self.repository.origin.root())
            .env("ATTA_HOME", &self.home);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        detach(&mut command);
        let (mut child, deadline) = (tokio::process::Command::from(command).spawn()?, Instant::now() + START_TIMEOUT);
        while bus.ping(Some(pool)).await?.is_none() {
            if child.try_wait()?.is_some() || Instant::now() > deadline {
                let log = fs::read_to_string(self.log()).unwrap_or_default();
                bail!(english!("local.worker_did_not_start", log = self.log().display(), end = tail(&log, 600)));
            }
            sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    }

    /// Returns the running workers. Each holds a lock on a file that is named after its process id, and
    /// that has the newest log format which the worker can read.
    pub(super) fn workers(&self) -> Vec<(u32, PathBuf)> {
        let files = fs::read_dir(self.dir.join("workers")).into_iter().flatten().flatten().map(|entry| entry.path());
        files
            .filter(|file| Lock::is_held(file))
            .filter_map(|file| Some((file.file_name()?.to_str()?.parse().ok()?, file)))
            .collect()
    }

    /// Stops the workers and the broker. It returns true if anything was running.
    pub async fn shut_down(&self) -> Result<bool> {
        if !self.dir.exists() {
            return Ok(false);
        }
        let _lock = self.lock().await?;
        self.discard_spare_broker().await?;
        let patience = if self.hangs().await { POLITE } else { PATIENCE };
        let had_workers = self.stop_workers(patience).await?;
        Ok(self.broker.stop_within(patience).await? || had_workers)
    }

    /// Returns true if the broker or a worker does not answer. They could then save nothing, however long they got.
    async fn hangs(&self) -> bool {
        let Some(address) = self.broker.address() else { return false };
        timeout(ANSWER_TIMEOUT, async { Bus::connect(&address).await?.ping(None).await }).await.is_err()
    }

    /// The caller holds the lock. Returns true if a worker was running.
    async fn stop_workers(&self, patience: Duration) -> Result<bool> {
        self.stop_each(self.workers(), patience).await
    }

    /// An older worker would take inputs of runs that it cannot read, and delay them. It hands its steps back with their
    /// changes. The caller holds the lock.
    pub(super) async fn stop_older_workers(&self) -> Result<()> {
        let format = |file: &Path| fs::read_to_string(file).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
        let older = Vec::from_iter(self.workers().into_iter().filter(|(_, file)| LOG_FORMAT > format(file)));
        if !older.is_empty() {
            self.stop_each(older, PATIENCE).await?;
            fs::remove_file(self.dir.join("down"))?;
        }
        Ok(())
    }

    async fn stop_each(&self, workers: Vec<(u32, PathBuf)>, patience: Duration) -> Result<bool> {
        fs::write(self.dir.join("down"), "")?;
        try_join_all(workers.iter().map(|(pid, file)| terminate(*pid, patience, || Lock::is_held(file)))).await?;
        Ok(!workers.is_empty())
    }

    /// Fills the store of a spare broker, and then exchanges the two stores in one step. So the colony is either as it
    /// was, or whole. Returns false after Ctrl-C.
    pub async fn restore(&self, backup: Backup) -> Result<bool> {
        let (_lock, spare) = (self.lock().await?, self.spare_broker());
        self.discard_spare_broker().await?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let replace = async {
            spare.create_dir()?;
            let address = spare.ensure().await?;
            tokio::select! {
                _ = interrupt.recv() => return Ok(false),
                restored = async { Bus::for_restore(&address).await?.restore(backup).await } => restored?,
            }
            spare.stop().await?;
            self.stop_workers(PATIENCE).await?;
            self.broker.stop().await?;
            self.broker.take_store_of(&spare).map(|()| true)
        };
        let outcome = replace.await;
        self.discard_spare_broker().await.and(outcome)
    }

    fn spare_broker(&self) -> LocalBroker {
        LocalBroker::new(&self.home, &self.dir.join(SPARE))
    }

    /// A restore that was killed leaves its broker running.
    async fn discard_spare_broker(&self) -> Result<()> {
        self.spare_broker().stop().await?;
        Ok(atta_sandbox::files::remove(&self.dir.join(SPARE))?)
    }
}

impl Place {
    /// Starts no worker, so no run continues because of this command.
    pub async fn with_broker<T>(&self, act: impl AsyncFnOnce(&Bus) -> Result<T>) -> Result<T> {
        match &self.remote {
            Some(address) => act(&Bus::connect(address).await?).await,
            None => self.local_colony()?.with_broker(act).await,
        }
    }

    pub fn local_colony(&self) -> Result<LocalColony, Problem> {
        Ok(LocalColony::new(&self.home, self.dir(), self.repository()?.clone()))
    }
}
