//! Starts and stops processes that outlive the command.

use std::os::unix::process::CommandExt;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use atta_text::english;
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::{Instant, sleep};

pub(super) const POLL: Duration = Duration::from_millis(5);

/// Puts a command in its own session, so that signals from the terminal do not reach it.
pub fn detach(command: &mut std::process::Command) {
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Sends SIGTERM to a process, and SIGKILL if it is still alive after 20 seconds.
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
    bail!(english!("local.process_does_not_end", pid))
}
