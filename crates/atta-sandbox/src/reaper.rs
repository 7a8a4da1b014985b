//! Stands between a worker and each command, and ends all that the command started.
//!
//! Its standard input is a pipe from the worker. The pipe closes when the worker wants the command
//! ended, and also when the worker is killed, so nothing depends on the worker's own clean-up.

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

/// The name under which the `atta` program acts as a reaper.
pub const NAME: &str = "step-reaper";
/// What it says on standard error when it has found processes to end.
pub(crate) const LEFTOVERS: &str = "step-reaper: leftovers";
/// What it says there last, before a JSON list of the paths that a watched command was denied.
const DENIED: &str = "step-reaper: denied ";

const GRACE: Duration = Duration::from_secs(2);

/// The reaper's first argument, as JSON. The command follows it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Terms {
    /// Without a file, the command reads the worker's pipe.
    pub stdin: Option<PathBuf>,
    pub dir: PathBuf,
    /// The reaper itself stays outside the sandbox, where the command cannot reach it.
    pub policy: Option<Policy>,
    pub gentle: bool,
    /// The reaper looks for denied reads and writes.
    pub watched: bool,
}

/// Splits a line into what the command left unfinished, and the denied paths that the reaper added.
pub(crate) fn denied_in(line: &str) -> Option<(&str, Vec<String>)> {
    let (rest, paths) = line.rsplit_once(DENIED)?;
    Some((rest, serde_json::from_str(paths).ok()?))
}

/// Runs the reaper if this process was started as one. Call it first in `main`.
pub fn run_if_asked() -> Option<ExitCode> {
    if std::env::args_os().next()? != NAME {
        return None;
    }
    let mut args = std::env::args().skip(1);
    let (terms, program) = (args.next()?, args.next()?);
    Some(ExitCode::from(reap(&terms, &program, args).unwrap_or_else(|error| {
        eprintln!("cannot start {program}: {error}");
        127
    })))
}

fn reap(terms: &str, program: &str, args: impl Iterator<Item = String>) -> io::Result<u8> {
    let terms: Terms = serde_json::from_str(terms)?;
    #[cfg(target_os = "linux")]
    let watched = terms.policy.as_ref().map(|policy| terms.watched.then(|| policy.clone()));
    let mut command =
        terms.policy.map_or_else(|| Ok(Command::new(program)), |policy| crate::platform::confined(program, &policy))?;
    command.args(args).current_dir(&terms.dir).process_group(0);
    if let Some(file) = terms.stdin {
        command.stdin(File::open(file)?);
    }
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        // SAFETY: the closure makes only system calls and allocates nothing.
        unsafe {
            command.pre_exec(|| {
                // A worker that was started in the background ignores these, and tests that send them would hang.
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
        // It is watched and not read, since what comes through it is the command's.
        let stdin = io::stdin();
        let mut pipe = [PollFd::new(&stdin, PollFlags::HUP)];
        while poll(&mut pipe, None).is_err() || pipe[0].revents().is_empty() {
            std::thread::sleep(Duration::from_millis(10));
        }
        if terms.gentle {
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
        let _ = io::Write::write_all(&mut io::stderr(), format!("{LEFTOVERS}\n").as_bytes());
        // So that a database frees its shared memory.
        signal_all(child, Signal::TERM);
    }
    let patience = Instant::now() + GRACE;
    while (terms.gentle || status.signal().is_none()) && Instant::now() < patience && wait(WaitOptions::NOHANG).is_ok()
    {
        std::thread::sleep(Duration::from_millis(5));
    }
    let _ = kill_process_group(child, Signal::KILL);
    // Each death hands us that process's own children, until there are none to wait for.
    while wait(WaitOptions::NOHANG).is_ok() {
        signal_all(child, Signal::KILL);
        std::thread::sleep(Duration::from_millis(1));
    }
    #[cfg(target_os = "linux")]
    if let Some(paths) = listener.map(crate::listener::Listener::finish).filter(|paths| !paths.is_empty()) {
        let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        let line = format!("{DENIED}{}\n", serde_json::to_string(&paths)?);
        let _ = io::Write::write_all(&mut io::stderr(), line.as_bytes());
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
