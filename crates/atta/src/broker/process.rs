//! Starts and stops processes that outlive the command.

use std::os::unix::process::CommandExt;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use atta_bus::waits::waiting_for;
use atta_text::english;
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::{Instant, sleep};

pub(super) const POLL: Duration = Duration::from_millis(5);
/// A process that works gets this long to end by itself.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// Puts a command in its own session, so that signals from the terminal do not reach it.
pub fn detach(command: &mut std::process::Command) {
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Sends SIGTERM to a process, and SIGKILL if it is still alive after `patience`.
pub async fn terminate(pid: u32, patience: Duration, alive: impl Fn() -> bool) -> Result<()> {
    waiting_for(|| english!("waits.stop", pid), end(pid, patience, alive)).await
}

async fn end(pid: u32, patience: Duration, alive: impl Fn() -> bool) -> Result<()> {
    let target = Pid::from_raw(pid as i32).context("no process has id 0")?;
    for (signal, patience) in [(Signal::TERM, patience), (Signal::KILL, PATIENCE)] {
        let _ = kill_process(target, signal);
        let deadline = Instant::now() + patience;
        while Instant::now() < deadline {
            if !alive() {
                return Ok(());
            }
            sleep(POLL).await;
        }
    }
    bail!(english!("local.process_does_not_end", pid))
}
