//! Lets a confined command use its own pseudo-terminals, and no others.
//!
//! Landlock can only allow all of `/dev/pts`, and a command could then read what the user types in another window. So
//! Landlock denies that folder. A seccomp filter forwards each call that may open a terminal to the reaper. The reaper
//! opens the terminal for the command if one of the command's processes has its master side open. Landlock decides all
//! other calls.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, getpid};

use crate::access::{self, Access, Operation, WRITING};
use crate::calls::{Answer, Call};
use crate::filter::Rule;
use crate::handler::Handler;

pub(crate) struct Terminals;

impl Handler for Terminals {
    /// Selects the calls that open a file for writing, and the `ioctl` that opens a terminal's slave side.
    fn rules(&self) -> Vec<Rule> {
        access::rules(false).chain([Rule::on(libc::SYS_ioctl).equal(1, libc::TIOCGPTPEER as i32)]).collect()
    }

    fn handle(&mut self, call: &Call, access: Option<&Access>) -> Option<Answer> {
        open_if_owned(call, access).map(|(terminal, flags)| Answer::File(terminal, flags))
    }
}

/// Detaches from the controlling terminal, so that `/dev/tty` no longer refers to the user's terminal.
pub(crate) fn detach_from_user_terminal() -> io::Result<()> {
    // SAFETY: this request takes no argument.
    let fails = |terminal: File| unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY) } != 0;
    if File::open("/dev/tty").is_ok_and(fails) { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Opens the terminal that a call asks for, if it belongs to the command. Also returns the call's flags.
fn open_if_owned(call: &Call, access: Option<&Access>) -> Option<(OwnedFd, i32)> {
    let [descriptor, _, peer_flags, ..] = call.arguments.map(|argument| argument as i32);
    let (number, flags) = match access {
        // Read-only opens are selected only for a watched command, and watching must not change their result.
        Some(access) if access.operation == Operation::Create || access.flags? & WRITING == 0 => return None,
        Some(access) => (number_named(&access.path)?, access.flags?),
        None if call.number == libc::SYS_ioctl => {
            (number_of_master(format!("/proc/{}/fdinfo/{descriptor}", call.caller))?, peer_flags)
        }
        None => return None,
    };
    let how = OFlags::from_bits_retain((flags & (libc::O_ACCMODE | libc::O_NONBLOCK)) as u32);
    let how = how | OFlags::NOCTTY | OFlags::CLOEXEC;
    // The terminal is opened before its owner is checked, so another terminal cannot take the number in between.
    let terminal = rustix::fs::open(format!("/dev/pts/{number}"), how, Mode::empty()).ok()?;
    belongs_to_command(number).then_some((terminal, flags))
}

/// Returns the number in a path such as `/dev/pts/3`, or in the path of a descriptor such as `/proc/7/fd/1`.
fn number_named(path: &Path) -> Option<u32> {
    let number = |path: &Path| path.strip_prefix("/dev/pts").ok()?.to_str()?.parse().ok();
    number(path).or_else(|| number(&path.parent()?.ends_with("fd").then(|| path.read_link())?.ok()?))
}

/// Returns the number of the terminal if this descriptor is a terminal's master side.
fn number_of_master(fdinfo: impl AsRef<Path>) -> Option<u32> {
    fs::read_to_string(fdinfo).ok()?.lines().find_map(|line| line.strip_prefix("tty-index:")?.trim().parse().ok())
}

fn belongs_to_command(number: u32) -> bool {
    let (processes, mut family): (Vec<(Pid, Pid)>, _) = (crate::processes::all().collect(), vec![getpid()]);
    while let Some(pid) = family.pop() {
        let mut descriptors =
            fs::read_dir(format!("/proc/{}/fdinfo", pid.as_raw_pid())).into_iter().flatten().flatten();
        if descriptors.any(|descriptor| number_of_master(descriptor.path()) == Some(number)) {
            return true;
        }
        family.extend(processes.iter().filter(|(_, parent)| *parent == pid).map(|(child, _)| *child));
    }
    false
}
