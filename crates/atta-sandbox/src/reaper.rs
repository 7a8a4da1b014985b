//! The reaper runs between a worker and each command, and kills every process that the command started.
//!
//! Its standard input is a pipe from the worker. The pipe closes when the worker wants to stop the command, and also
//! when the worker is killed. So the clean-up does not depend on the worker.

use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use serde::{Deserialize, Serialize};

use crate::Policy;

/// The `atta` program acts as a reaper when it is started under this name.
pub const NAME: &str = "step-reaper";
/// This marker comes before each notice.
const NOTICE_MARKER: &str = "step-reaper: ";

const GRACE: Duration = Duration::from_secs(2);

/// The reaper's first argument, encoded as JSON. The command follows it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Options {
    /// Without a file, the command reads the worker's pipe.
    pub stdin: Option<PathBuf>,
    pub dir: PathBuf,
    /// The reaper itself stays outside the sandbox, where the command cannot reach it.
    pub policy: Option<Policy>,
    pub graceful: bool,
    /// If this is true, the reaper records denied reads and writes.
    pub watched: bool,
}

/// A message from the reaper to the worker. It is sent as JSON on the standard error that the command also uses.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Notice {
    /// The command exited, but left processes running.
    Leftovers,
    /// The sandbox denied these paths to a watched command.
    Denied(Vec<String>),
}

impl Notice {
    fn to_line(&self) -> io::Result<String> {
        Ok(format!("{NOTICE_MARKER}{}\n", serde_json::to_string(self)?))
    }

    fn send(&self) {
        // A single write keeps the notice in one piece. The worker may be gone, so an error is ignored.
        let _ = self.to_line().and_then(|line| io::Write::write_all(&mut io::stderr(), line.as_bytes()));
    }

    /// Splits a line into the command's last output, which had no newline, and the notice after it.
    pub fn split_from(line: &str) -> Option<(&str, Self)> {
        let (output, notice) = line.rsplit_once(NOTICE_MARKER)?;
        Some((output, serde_json::from_str(notice).ok()?))
    }
}

/// Runs the reaper if this process was started as one. Call it first in `main`.
pub fn run_if_asked() -> Option<ExitCode> {
    if std::env::args_os().next()? != NAME {
        return None;
    }
    let mut args = std::env::args().skip(1);
    let (options, program) = (args.next()?, args.next()?);
    Some(ExitCode::from(reap(&options, &program, args).unwrap_or_else(|error| {
        eprintln!("cannot start {program}: {error}");
        127
    })))
}

fn reap(options: &str, program: &str, args: impl Iterator<Item = String>) -> io::Result<u8> {
    let options: Options = serde_json::from_str(options)?;
    #[cfg(target_os = "linux")]
    let watched = options.policy.as_ref().map(|policy| options.watched.then(|| policy.clone()));
    let mut command = options
        .policy
        .map_or_else(|| Ok(Command::new(program)), |policy| crate::platform::confined(program, &policy))?;
    command.args(args).current_dir(&options.dir).process_group(0);
    if let Some(file) = options.stdin {
        command.stdin(File::open(file)?);
    }
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        // SAFETY: the closure makes only system calls and allocates nothing.
        unsafe {
            command.pre_exec(|| {
                // A worker that was started in the background ignores these signals. Tests that send them would then
                // hang.
                for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
            })
        };
    }
    #[cfg(target_os = "linux")]
    let listener = watched.map(crate::listener::Listener::start).transpose()?;
    let child = Pid::from_child(&command.spawn()?);
    std::thread::spawn(move || {
        // The pipe is polled but not read, because its data is the command's input.
        let stdin = io::stdin();
        let mut pipe = [PollFd::new(&stdin, PollFlags::HUP)];
        while poll(&mut pipe, None).is_err() || pipe[0].revents().is_empty() {
            std::thread::sleep(Duration::from_millis(10));
        }
        if options.graceful {
            signal_all(child, Signal::TERM);
            std::thread::sleep(GRACE);
        }
        signal_all(child, Signal::KILL);
    });
    let status = loop {
        match wait(WaitOptions::empty())? {
            Some((pid, status)) if pid == child => break ExitStatus::from_raw(status.as_raw()),
            _ => {}
        }
    };
    if matches!(wait(WaitOptions::NOHANG), Ok(None)) && status.signal().is_none() {
        Notice::Leftovers.send();
        // SIGTERM comes first, so that a database can free its shared memory.
        signal_all(child, Signal::TERM);
    }
    let deadline = Instant::now() + GRACE;
    while (options.graceful || status.signal().is_none())
        && Instant::now() < deadline
        && wait(WaitOptions::NOHANG).is_ok()
    {
        std::thread::sleep(Duration::from_millis(5));
    }
    let _ = kill_process_group(child, Signal::KILL);
    // When a process dies, its children become the reaper's children. This repeats until none are left.
    while wait(WaitOptions::NOHANG).is_ok() {
        signal_all(child, Signal::KILL);
        std::thread::sleep(Duration::from_millis(1));
    }
    #[cfg(target_os = "linux")]
    if let Some(paths) = listener.map(crate::listener::Listener::finish).filter(|paths| !paths.is_empty()) {
        Notice::Denied(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()).send();
    }
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

fn signal_all(group: Pid, signal: Signal) {
    let _ = kill_process_group(group, signal);
    for pid in children() {
        let _ = kill_process(pid, signal);
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let me = rustix::process::getpid();
    crate::processes::all().filter_map(move |(pid, parent)| (parent == me).then_some(pid))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_is_found_after_output_without_a_newline() {
        for notice in [Notice::Leftovers, Notice::Denied(vec!["/a \"b\"\n".into()])] {
            let line = format!("50%{}", notice.to_line().unwrap());
            assert_eq!(Notice::split_from(line.trim_end()), Some(("50%", notice)));
        }
        assert_eq!(Notice::split_from("step-reaper: not a notice"), None);
    }
}
