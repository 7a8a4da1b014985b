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
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, wait};
use serde::{Deserialize, Serialize};

use crate::Policy;
use crate::limits::Reserve;
use crate::network::Closed;
use crate::notice::Notice;
use crate::processes::{Descendants, kill_descendants};
use crate::store::Store;
use crate::store_path::StorePath;

/// The `atta` program acts as a reaper when it is started under this name.
pub const NAME: &str = "step-reaper";

const GRACE: Duration = Duration::from_secs(2);

/// The reaper's first argument, encoded as JSON. The command follows it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Options {
    /// Without a file, the command reads the worker's pipe.
    pub stdin: Option<PathBuf>,
    pub dir: PathBuf,
    /// The reaper itself stays outside the sandbox, where the command cannot reach it.
    pub policy: Option<Policy>,
    /// With `None`, the network is open.
    pub closed: Option<Closed>,
    pub graceful: bool,
    /// If this is true, the reaper records denied reads and writes.
    pub watched: bool,
    pub store: StorePath,
    pub reserve: Reserve,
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
    let _store = Store::hold(options.store.clone())?;
    let confined = |policy| crate::platform::confined(program, policy, options.closed.is_some());
    let mut command = options.policy.as_ref().map_or_else(|| Ok(Command::new(program)), confined)?;
    command.args(args).current_dir(&options.dir).process_group(0);
    if let Some(file) = &options.stdin {
        command.stdin(File::open(file)?);
    }
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_child_subreaper(Some(getpid()))?;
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
    let listener = options.policy.as_ref().map(|policy| listen(&options, policy)).transpose()?;
    let child = Pid::from_child(&crate::limits::as_first_victim(|| command.spawn())?);
    std::thread::spawn(move || {
        // The pipe is polled but not read, because its data is the command's input.
        let stdin = io::stdin();
        let mut pipe = [PollFd::new(&stdin, PollFlags::HUP)];
        while poll(&mut pipe, None).is_err() || pipe[0].revents().is_empty() {
            std::thread::sleep(Duration::from_millis(10));
        }
        if options.graceful {
            terminate_all(child);
            std::thread::sleep(GRACE);
        }
        kill_all(child);
    });
    let status = loop {
        match wait(WaitOptions::empty())? {
            Some((pid, status)) if pid == child => break ExitStatus::from_raw(status.as_raw()),
            _ => {}
        }
    };
    if has_children() && status.signal().is_none() {
        Notice::Leftovers.send();
        // SIGTERM comes first, so that a database can free its shared memory.
        terminate_all(child);
    }
    let deadline = Instant::now() + GRACE;
    while (options.graceful || status.signal().is_none()) && Instant::now() < deadline && has_children() {
        std::thread::sleep(Duration::from_millis(5));
    }
    let _ = kill_process_group(child, Signal::KILL);
    // When a process dies, its children become the reaper's children. This repeats until none are left.
    while has_children() {
        kill_all(child);
        std::thread::sleep(Duration::from_millis(1));
    }
    #[cfg(target_os = "linux")]
    listener.into_iter().for_each(crate::listener::Listener::finish);
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Collects all children that have ended, and returns true if others are still running.
fn has_children() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            running => return running.is_ok(),
        }
    }
}

fn terminate_all(group: Pid) {
    let _ = kill_process_group(group, Signal::TERM);
    for child in Descendants::of(&[getpid()]).unvisited() {
        let _ = kill_process(child, Signal::TERM);
    }
}

fn kill_all(group: Pid) {
    let _ = kill_process_group(group, Signal::KILL);
    kill_descendants(&[getpid()]);
}

/// Starts the listener for a confined command.
#[cfg(target_os = "linux")]
fn listen(options: &Options, policy: &Policy) -> io::Result<crate::listener::Listener> {
    crate::terminals::detach_from_user_terminal()?;
    let mut handlers: Vec<Box<dyn crate::handler::Handler>> = vec![
        Box::new(crate::terminals::Terminals),
        Box::new(crate::ipc::Ipc(options.store.clone())),
        Box::new(crate::recorder::Recorder::new(&options.store.journal(), options.reserve)?),
    ];
    if let Some(shared_memory) = crate::shared_memory::SharedMemory::new(policy) {
        handlers.push(Box::new(shared_memory));
    }
    if options.watched {
        handlers.push(Box::new(crate::watch::Watch::new(policy.clone())));
    }
    if let Some(closed) = &options.closed {
        handlers.push(Box::new(crate::sockets::Sockets::new(closed.clone(), policy.clone())));
    }
    let listener = crate::listener::Listener::start(handlers)?;
    let is_safe = options.closed.is_none() || (listener.is_installed && crate::landlock::guards_tcp());
    if is_safe { Ok(listener) } else { Err(io::Error::other("the sandbox cannot close the network here")) }
}
