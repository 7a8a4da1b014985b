//! A worker's part in the local colony: it keeps the broker running, and exits when it is no longer needed.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use atta_bus::{Address, Bus};
use atta_colony::Process;
use atta_sandbox::Lock;
use atta_supervisor::Child;
use atta_supervisor::activity::sleep;
use tokio::sync::Mutex;

use super::colony::LocalColony;

const INTERVAL: Duration = Duration::from_millis(500);
/// This is longer than the sweeper needs to find a running run.
const MIN_IDLE: Duration = Duration::from_secs(3);

pub struct Membership {
    colony: LocalColony,
    address: Address,
    /// Is true if a command started this worker in the background.
    background: bool,
    broker_pid: Option<u32>,
    alive: Lock,
    lock: Option<Lock>,
}

impl LocalColony {
    pub async fn join(&self, background: bool) -> Result<(Bus, Membership)> {
        // The command that starts a background worker holds the lock until that worker answers.
        let _lock = if background { None } else { Some(self.lock().await?) };
        let (bus, address) = self.start_broker().await?;
        if !background {
            self.stop_older_workers().await?;
        }
        let workers = self.dir.join("workers");
        fs::create_dir_all(&workers)?;
        for dead in fs::read_dir(&workers)?.flatten().filter(|entry| !Lock::is_held(&entry.path())) {
            fs::remove_file(dead.path())?;
        }
        let own = workers.join(std::process::id().to_string());
        let alive = Lock::wait(&own).await?;
        fs::write(own, atta_wire::LOG_FORMAT.to_string())?;
        Ok((
            bus,
            Membership { colony: self.clone(), address, background, broker_pid: self.broker.pid(), alive, lock: None },
        ))
    }
}

/// A membership that outlives the restarts of the actor that watches it.
#[derive(Clone)]
pub struct SharedMembership(Arc<Mutex<Option<Membership>>>);

impl SharedMembership {
    pub fn new(membership: Membership) -> Self {
        Self(Arc::new(Mutex::new(Some(membership))))
    }

    /// Makes the actor that keeps the broker running. The worker cannot continue if the broker cannot be started.
    pub fn child(&self, worker: &Arc<Process>) -> Child {
        Child::essential("broker", &(self.clone(), worker.clone()), |(shared, worker), scope| async move {
            let mut membership = shared.0.lock().await;
            let Some(membership) = membership.as_mut() else { return Ok(()) };
            match membership.watch(&worker).await {
                Ok(()) => scope.stop.cancel(),
                Err(error) => scope.give_up(format!("{error:#}")).await?,
            }
            Ok(())
        })
    }

    pub async fn leave(self) -> Result<()> {
        let membership = self.0.lock().await.take();
        if let Some(membership) = membership { membership.leave().await } else { Ok(()) }
    }
}

impl Membership {
    /// Returns when the worker should stop.
    async fn watch(&mut self, worker: &Process) -> Result<()> {
        let colony = &self.colony;
        while colony.dir.exists() && colony.repository.origin.root().exists() {
            if !colony.was_shut_down() {
                ensure!(
                    colony.broker.ensure().await?.url == self.address.url,
                    "the local broker has moved to another port"
                );
                self.broker_pid = colony.broker.pid().or(self.broker_pid);
            }
            if self.is_unneeded(worker) {
                let lock = colony.lock().await?;
                if self.is_unneeded(worker) {
                    self.lock = Some(lock);
                    break;
                }
            }
            sleep(INTERVAL).await;
        }
        Ok(())
    }

    fn is_unneeded(&self, worker: &Process) -> bool {
        let superseded = worker.is_superseded();
        let timeout = if superseded { Duration::ZERO } else { worker.settings.config.colony.idle() };
        let idle = if superseded { worker.idle() } else { worker.idle().min(worker.unneeded()) };
        self.background && idle > timeout.max(MIN_IDLE)
    }

    /// The last worker to leave stops the broker.
    async fn leave(self) -> Result<()> {
        let colony = &self.colony;
        if colony.was_shut_down() {
            return Ok(());
        }
        if !colony.dir.exists() {
            // The broker's files are gone, including the one with its process id.
            return match self
                .broker_pid
                .filter(|_| std::net::TcpStream::connect(self.address.url.trim_start_matches("nats://")).is_ok())
            {
                Some(pid) => crate::broker::terminate(pid, crate::broker::PATIENCE, || false).await,
                None => Ok(()),
            };
        }
        drop(self.alive);
        let _lock = match self.lock {
            Some(lock) => lock,
            None => colony.lock().await?,
        };
        if colony.workers().is_empty() {
            colony.broker.stop().await?;
        }
        Ok(())
    }
}
