//! Starts and stops the broker and the background worker.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};
use atta_bus::{Address, Bus};
use atta_client::{DEFAULT_POOL, Repository};
use atta_config::Config;
use atta_sandbox::Lock;
use atta_text::{english, tail};
use atta_wire::Problem;
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::pool;
use crate::broker::{LocalBroker, detach, terminate, write_private};
use crate::place::Place;

const START_TIMEOUT: Duration = Duration::from_secs(60);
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
        Ok(Lock::wait(&self.dir.join("turn")).await?)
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
            Need::AnyWorker => self.repository.config().or_else(|_| Config::from_text(""))?,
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

    /// Returns the running workers. Each holds a lock on a file that is named after its process id.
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
        fs::write(self.dir.join("down"), "")?;
        let workers = self.workers();
        try_join_all(workers.iter().map(|(pid, file)| terminate(*pid, || Lock::is_held(file)))).await?;
        Ok(self.broker.stop().await? || !workers.is_empty())
    }
}

impl Place {
    pub fn local_colony(&self) -> Result<LocalColony, Problem> {
        Ok(LocalColony::new(&self.home, self.dir(), self.repository()?.clone()))
    }
}
