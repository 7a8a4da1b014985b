//! A worker's duties towards the local colony: keep the broker alive, and leave when no longer needed.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use atta_bus::{Address, Bus};
use atta_colony::Process;
use atta_sandbox::Lock;
use tokio::time::sleep;

use super::LocalColony;

const INTERVAL: Duration = Duration::from_millis(500);
/// Longer than the sweeper needs to find a moving run.
const SHORTEST_IDLE: Duration = Duration::from_secs(3);

pub struct Keeper {
    colony: LocalColony,
    address: Address,
    /// Whether a command started this worker, and not a person.
    background: bool,
    broker_pid: Option<u32>,
    alive: Lock,
    turn: Option<Lock>,
}

impl LocalColony {
    pub async fn join(&self, background: bool) -> Result<(Bus, Keeper)> {
        // The command that starts a background worker has the turn until that worker answers.
        let _turn = if background { None } else { Some(self.turn().await?) };
        let (bus, address) = self.start_broker().await?;
        let workers = self.dir.join("workers");
        fs::create_dir_all(&workers)?;
        for dead in fs::read_dir(&workers)?.flatten().filter(|entry| !Lock::is_held(&entry.path())) {
            fs::remove_file(dead.path())?;
        }
        let alive = Lock::wait(&workers.join(std::process::id().to_string())).await?;
        Ok((
            bus,
            Keeper { colony: self.clone(), address, background, broker_pid: self.broker.pid(), alive, turn: None },
        ))
    }
}

impl Keeper {
    /// Returns when the worker should stop.
    pub async fn watch(&mut self, worker: &Process) -> Result<()> {
        let colony = &self.colony;
        while colony.dir.exists() && colony.repository.origin.root().exists() {
            if !colony.was_shut_down() {
                ensure!(
                    colony.broker.ensure().await?.url == self.address.url,
                    "the local broker has moved to another port"
                );
                self.broker_pid = colony.broker.pid().or(self.broker_pid);
            }
            if self.unneeded(worker) {
                let turn = colony.turn().await?;
                if self.unneeded(worker) {
                    self.turn = Some(turn);
                    break;
                }
            }
            sleep(INTERVAL).await;
        }
        Ok(())
    }

    fn unneeded(&self, worker: &Process) -> bool {
        let superseded = worker.is_superseded();
        let patience = if superseded { Duration::ZERO } else { worker.settings.config.colony.idle() };
        let idle = if superseded { worker.idle() } else { worker.idle().min(worker.unneeded()) };
        self.background && idle > patience.max(SHORTEST_IDLE)
    }

    /// The last worker to leave stops the broker.
    pub async fn leave(self) -> Result<()> {
        let colony = &self.colony;
        if colony.was_shut_down() {
            return Ok(());
        }
        if !colony.dir.exists() {
            // Its files are gone, and with them the record of which process it is.
            return match self
                .broker_pid
                .filter(|_| std::net::TcpStream::connect(self.address.url.trim_start_matches("nats://")).is_ok())
            {
                Some(pid) => crate::broker::terminate(pid, || false).await,
                None => Ok(()),
            };
        }
        drop(self.alive);
        let _turn = match self.turn {
            Some(turn) => turn,
            None => colony.turn().await?,
        };
        if colony.workers().is_empty() {
            colony.broker.stop().await?;
        }
        Ok(())
    }
}
