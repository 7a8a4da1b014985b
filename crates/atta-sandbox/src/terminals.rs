//! Lets a confined command use its own pseudo-terminals, and no others.
//!
//! Landlock could only open all of `/dev/pts`, and then a command could read what the user types in another window.
//! So that folder stays closed. A seccomp filter shows the reaper each call that may open a terminal, and the reaper
//! opens it for the command if one of the command's processes holds its other end. All other calls go on to Landlock.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::fs::OFlags;
use rustix::process::{Pid, getpid};

use crate::calls::{Call, Rule, UNSEEN};

#[cfg(target_arch = "x86_64")]
const OPEN: libc::c_long = libc::SYS_open;
#[cfg(not(target_arch = "x86_64"))]
const OPEN: libc::c_long = -1;

/// These flags must say reading and writing without creating. Few other calls look like that.
const HOW: i32 = libc::O_ACCMODE | libc::O_CREAT;

/// Picks out the calls that may open a terminal.
pub(crate) fn rules() -> impl Iterator<Item = Rule> {
    let opening = |call, argument| Rule::Equal { call, argument, mask: HOW as u32, value: libc::O_RDWR as u32 };
    let peer = Rule::Equal { call: libc::SYS_ioctl, argument: 1, mask: u32::MAX, value: libc::TIOCGPTPEER as u32 };
    [opening(libc::SYS_openat, 2), opening(OPEN, 1), peer].into_iter()
}

/// After this, `/dev/tty` no longer leads to the user's terminal.
pub(crate) fn give_up_the_users() -> io::Result<()> {
    // SAFETY: this request takes no argument.
    let fails = |terminal: File| unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY) } != 0;
    if File::open("/dev/tty").is_ok_and(fails) { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Opens the terminal that a call asks for, if it is the command's own. Gives the call's flags too.
pub(crate) fn own(call: &Call) -> Option<(OwnedFd, i32)> {
    let [first, second, third, ..] = call.arguments.map(|argument| argument as i32);
    // The watch for writes picks out more calls than these, and must not change what they give.
    let (number, flags) = match call.number {
        libc::SYS_ioctl => (number_behind(format!("/proc/{}/fdinfo/{first}", call.caller))?, third),
        libc::SYS_openat if third & HOW == libc::O_RDWR => (number_named(call, 1)?, third),
        OPEN if second & HOW == libc::O_RDWR => (number_named(call, 0)?, second),
        _ => return None,
    };
    // The mode is passed only with `CREATE`. Nothing can be created in that folder.
    let how = OFlags::from_bits_retain((flags & (libc::O_ACCMODE | libc::O_NONBLOCK)) as u32);
    let how = how | OFlags::CREATE | OFlags::NOCTTY | OFlags::CLOEXEC;
    // It is opened before the owner is looked for, so that the number cannot pass to another terminal in between.
    let terminal = rustix::fs::openat(rustix::fs::CWD, format!("/dev/pts/{number}"), how, UNSEEN).ok()?;
    is_held_by_the_command(number).then_some((terminal, flags))
}

/// The number in a path such as `/dev/pts/3`.
fn number_named(call: &Call, argument: usize) -> Option<u32> {
    call.path(argument)?.to_str()?.strip_prefix("/dev/pts/")?.parse().ok()
}

/// The number of the terminal whose controlling end this descriptor is.
fn number_behind(fdinfo: impl AsRef<std::path::Path>) -> Option<u32> {
    fs::read_to_string(fdinfo).ok()?.lines().find_map(|line| line.strip_prefix("tty-index:")?.trim().parse().ok())
}

fn is_held_by_the_command(number: u32) -> bool {
    let (processes, mut family): (Vec<(Pid, Pid)>, _) = (crate::reaper::processes().collect(), vec![getpid()]);
    while let Some(pid) = family.pop() {
        let mut descriptors =
            fs::read_dir(format!("/proc/{}/fdinfo", pid.as_raw_pid())).into_iter().flatten().flatten();
        if descriptors.any(|descriptor| number_behind(descriptor.path()) == Some(number)) {
            return true;
        }
        family.extend(processes.iter().filter(|(_, parent)| *parent == pid).map(|(child, _)| *child));
    }
    false
}
