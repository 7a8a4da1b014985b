//! Stands between a worker and each command, and ends all that the command started.
//!
//! Its standard input is a pipe from the worker. The pipe closes when the worker wants the command
//! ended, and also when the worker is killed, so nothing depends on the worker's own clean-up.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

/// The name under which the `atta` program acts as a reaper.
pub const NAME: &str = "step-reaper";

/// Runs the reaper if this process was started as one. Call it first in `main`.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut args = std::env::args_os();
    if args.next()? != NAME {
        return None;
    }
    let (stdin, program) = (args.next()?, args.next()?);
    Some(ExitCode::from(reap(&stdin, &program, args).unwrap_or_else(|error| {
        eprintln!("cannot start {}: {error}", program.display());
        127
    })))
}

fn reap(stdin: &OsString, program: &OsString, args: impl Iterator<Item = OsString>) -> io::Result<u8> {
    let mut command = Command::new(program);
    command.args(args).stdin(File::open(stdin)?).process_group(0);
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
    }
    let child = Pid::from_child(&command.spawn()?);
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = kill_process_group(child, Signal::KILL);
        children().for_each(kill);
    });
    let status = loop {
        match wait(WaitOptions::empty())? {
            Some((pid, status)) if pid == child => break ExitStatus::from_raw(status.as_raw()),
            _ => {}
        }
    };
    let _ = kill_process_group(child, Signal::KILL);
    // Each death hands us that process's own children, until there are none to wait for.
    while wait(WaitOptions::NOHANG).is_ok() {
        children().for_each(kill);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

fn kill(pid: Pid) {
    let _ = kill_process(pid, Signal::KILL);
}

fn children() -> impl Iterator<Item = Pid> {
    let me = std::process::id().to_string();
    std::fs::read_dir("/proc").into_iter().flatten().filter_map(move |entry| {
        let entry = entry.ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name, in brackets, may hold anything. The state and the parent follow it.
        let parent = String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)? == me;
        parent.then_some(pid)
    })
}
