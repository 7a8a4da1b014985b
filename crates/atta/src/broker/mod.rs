//! The local colony's broker. It is a `nats-server` on loopback that outlives the command which started it.

mod process;
pub mod program;
mod store;

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use atta_bus::Address;
use atta_client::credentials::stored_secret;
use atta_sandbox::Lock;
use atta_sandbox::durable::write_private;
use atta_text::english;
use atta_wire::Problem;
use tokio::time::{Instant, sleep};

use self::process::POLL;
pub use self::process::{PATIENCE, detach, terminate};
use self::program::find_program;

const START_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct LocalBroker {
    home: PathBuf,
    dir: PathBuf,
}

impl LocalBroker {
    /// `dir` is the colony's folder under `home`.
    pub fn new(home: &Path, dir: &Path) -> Self {
        Self { home: home.to_owned(), dir: dir.join("broker") }
    }

    pub fn log(&self) -> PathBuf {
        self.dir.join("log")
    }

    /// The server holds this lock, as its standard input, for exactly as long as it lives.
    fn alive(&self) -> bool {
        Lock::is_held(&self.dir.join("alive"))
    }

    pub fn pid(&self) -> Option<u32> {
        fs::read_to_string(self.dir.join("pid")).ok().filter(|_| self.alive())?.trim().parse().ok()
    }

    /// Returns `None` if the server is not running or does not listen yet.
    pub fn address(&self) -> Option<Address> {
        let ports = fs::read_dir(self.dir.join("ports")).ok().filter(|_| self.alive())?.next()?.ok()?;
        let ports: serde_json::Value = serde_json::from_slice(&fs::read(ports.path()).ok()?).ok()?;
        Some(Address {
            url: ports["nats"][0].as_str()?.to_owned(),
            token: Some(fs::read_to_string(self.dir.join("token")).ok()?),
            ..Address::default()
        })
    }

    /// Creates the broker's folder and its missing parents. Only the owner can open them.
    pub fn create_dir(&self) -> Result<(), Problem> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.dir).map_err(|error| {
            Problem::new(
                english!("local.cannot_create", dir = self.dir.display(), error),
                english!("local.cannot_create_hint"),
            )
        })
    }

    /// Starts the server if it is not running.
    pub async fn ensure(&self) -> Result<Address> {
        let _guard = Lock::wait(&self.dir.join("turn")).await?;
        if let Some(address) = self.await_address().await? {
            return Ok(address);
        }
        // The last port is tried first, so that workers with running steps can reconnect.
        let last_port = fs::read_to_string(self.dir.join("port")).ok();
        for port in last_port.as_deref().into_iter().chain(["-1"]) {
            self.spawn(port).await?;
            if let Some(address) = self.await_address().await? {
                write_private(&self.dir.join("port"), address.url.rsplit(':').next().unwrap_or("-1"))?;
                return Ok(address);
            }
        }
        let log = fs::read_to_string(self.log()).unwrap_or_default();
        bail!(english!("local.broker_did_not_start", log = self.log().display(), end = atta_text::tail(&log, 600)));
    }

    /// Waits until the server listens. Returns `None` if no server is running.
    async fn await_address(&self) -> Result<Option<Address>> {
        let deadline = Instant::now() + START_TIMEOUT;
        while self.alive() {
            if let Some(address) = self.address() {
                return Ok(Some(address));
            }
            if Instant::now() > deadline {
                bail!(english!("local.broker_does_not_listen", log = self.log().display()));
            }
            sleep(POLL).await;
        }
        Ok(None)
    }

    async fn spawn(&self, port: &str) -> Result<()> {
        let program = find_program(&self.home)?;
        store::recover(&self.dir.join("data"))?;
        let (token, ports) = (stored_secret(&self.dir.join("token"))?, self.dir.join("ports"));
        // By default the store's limit is a share of the free disk space, which can be less than the store already holds.
        let config = format!(
            "authorization {{ token: \"{token}\" }}\njetstream {{ store_dir: \"data\", sync_interval: always, max_file_store: 1PB }}\n"
        );
        write_private(&self.dir.join("config"), &config)?;
        let _ = fs::remove_dir_all(&ports);
        fs::create_dir(&ports)?;
        let log = fs::File::create(self.log())?;
        let mut command = std::process::Command::new(program);
        command
            .args(["-c", "config", "-a", "127.0.0.1", "-p", port, "--pid", "pid", "--ports_file_dir", "ports"])
            .current_dir(&self.dir)
            .env_clear();
        let alive = Lock::wait(&self.dir.join("alive")).await?;
        command.stdin(Stdio::from(alive.into_file()?)).stdout(log.try_clone()?).stderr(log);
        detach(&mut command);
        tokio::process::Command::from(command).spawn().context("cannot start nats-server")?;
        Ok(())
    }

    /// Replaces this broker's store with the other's. Neither may be running.
    pub fn take_store_of(&self, other: &Self) -> Result<()> {
        Ok(store::replace(&self.dir.join("data"), &other.dir.join("data"))?)
    }

    /// Returns true if a server was running.
    pub async fn stop(&self) -> Result<bool> {
        self.stop_within(PATIENCE).await
    }

    pub async fn stop_within(&self, patience: Duration) -> Result<bool> {
        if !self.alive() {
            return Ok(false);
        }
        let _guard = Lock::wait(&self.dir.join("turn")).await?;
        let Some(pid) = self.pid() else { return Ok(false) };
        terminate(pid, patience, || self.alive()).await?;
        Ok(true)
    }
}
