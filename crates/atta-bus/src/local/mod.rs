//! A repository's own broker: a `nats-server` on loopback that outlives the command which started it.

mod install;
mod lock;
mod program;

use std::fs;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use atta_wire::Problem;
pub use install::install;
pub use lock::Lock;
pub use program::{find_program, version_of};
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::{Instant, sleep};

use crate::{Address, random_id};

const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub struct LocalBroker {
    home: PathBuf,
    dir: PathBuf,
}

/// Puts a command in a session of its own, out of reach of the terminal's signals.
pub fn detach(command: &mut std::process::Command) {
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Replaces a file in one step, readable by its owner alone.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().context("a file needs a folder")?)?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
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

    /// Where it listens, if it runs.
    pub fn address(&self) -> Option<Address> {
        let ports = fs::read_dir(self.dir.join("ports")).ok().filter(|_| self.alive())?.next()?.ok()?;
        let ports: serde_json::Value = serde_json::from_slice(&fs::read(ports.path()).ok()?).ok()?;
        Some(Address {
            url: ports["nats"][0].as_str()?.to_owned(),
            token: Some(fs::read_to_string(self.dir.join("token")).ok()?),
            ..Address::default()
        })
    }

    /// It and the folders above it are for the owner alone.
    pub fn create_dir(&self) -> Result<(), Problem> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.dir).map_err(|error| {
            Problem::new(
                format!("cannot create {}: {error}", self.dir.display()),
                "set ATTA_HOME to a folder that you can write",
            )
        })
    }

    pub async fn ensure(&self) -> Result<Address> {
        let _turn = Lock::wait(&self.dir.join("turn")).await?;
        if let Some(address) = self.await_address().await? {
            return Ok(address);
        }
        // The same port if it is free, so that workers with steps under way find their way back.
        let last_port = fs::read_to_string(self.dir.join("port")).ok();
        for port in last_port.as_deref().into_iter().chain(["-1"]) {
            self.spawn(port).await?;
            if let Some(address) = self.await_address().await? {
                write_private(&self.dir.join("port"), address.url.rsplit(':').next().unwrap_or("-1"))?;
                return Ok(address);
            }
        }
        let log = fs::read_to_string(self.log()).unwrap_or_default();
        bail!("the local broker did not start; the end of {}:\n{}", self.log().display(), atta_text::tail(&log, 600));
    }

    /// `None` once it is clear that no server runs.
    async fn await_address(&self) -> Result<Option<Address>> {
        let deadline = Instant::now() + PATIENCE;
        while self.alive() {
            if let Some(address) = self.address() {
                return Ok(Some(address));
            }
            if Instant::now() > deadline {
                bail!("the local broker runs but does not listen; see {}", self.log().display());
            }
            sleep(POLL).await;
        }
        Ok(None)
    }

    async fn spawn(&self, port: &str) -> Result<()> {
        let program = find_program(&self.home)?;
        let (token_file, ports) = (self.dir.join("token"), self.dir.join("ports"));
        let token = fs::read_to_string(&token_file).unwrap_or_else(|_| random_id(52));
        write_private(&token_file, &token)?;
        // By default the store may use a share of what is free at its start, which can be less than it holds.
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
        command.stdin(Stdio::from(alive.into_file())).stdout(log.try_clone()?).stderr(log);
        detach(&mut command);
        tokio::process::Command::from(command).spawn().context("cannot start nats-server")?;
        Ok(())
    }

    /// Whether one was running.
    pub async fn stop(&self) -> Result<bool> {
        if !self.alive() {
            return Ok(false);
        }
        let _turn = Lock::wait(&self.dir.join("turn")).await?;
        let Some(pid) = self.pid() else { return Ok(false) };
        terminate(pid, || self.alive()).await?;
        Ok(true)
    }
}

/// Asks a process to end, and kills it if it has not after a while.
pub async fn terminate(pid: u32, alive: impl Fn() -> bool) -> Result<()> {
    let target = Pid::from_raw(pid as i32).context("no process has id 0")?;
    for signal in [Signal::TERM, Signal::KILL] {
        let _ = kill_process(target, signal);
        let deadline = Instant::now() + Duration::from_secs(20);
        while Instant::now() < deadline {
            if !alive() {
                return Ok(());
            }
            sleep(POLL).await;
        }
    }
    bail!("process {pid} does not end")
}
