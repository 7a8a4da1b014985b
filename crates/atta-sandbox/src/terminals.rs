//! Lets a confined command use its own pseudo-terminals, and no others.
//!
//! Landlock could only open all of `/dev/pts`, and then a command could read what the user types in another window.
//! So that folder stays closed. A seccomp filter shows the reaper each call that may open a terminal, and the reaper
//! opens it for the command if one of the command's processes holds its other end. All other calls go on to Landlock.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_notif, sock_filter};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, getpid};

/// The kernel's name for this processor's calls. Other processors get no terminals.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xC000_003E)
} else if cfg!(target_arch = "aarch64") {
    Some(0xC000_00B7)
} else {
    None
};

#[cfg(target_arch = "x86_64")]
const OPEN: libc::c_long = libc::SYS_open;
#[cfg(not(target_arch = "x86_64"))]
const OPEN: libc::c_long = -1;

pub(crate) struct Broker(OwnedFd);

/// Picks out `TIOCGPTPEER`, and opening for reading and writing without creating. Few other calls look like that.
fn filter(architecture: u32) -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: u32| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let allow = step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);
    let mut program = vec![load(4), step(BPF_JMP | BPF_JEQ, architecture, 1, 0), allow, load(0)];
    let (how, both_ways) = ((libc::O_ACCMODE | libc::O_CREAT) as u32, libc::O_RDWR as u32);
    for (call, argument, mask, value) in [
        (libc::SYS_openat, 2, how, both_ways),
        (OPEN, 1, how, both_ways),
        (libc::SYS_ioctl, 1, u32::MAX, libc::TIOCGPTPEER as u32),
    ] {
        program.extend([
            step(BPF_JMP | BPF_JEQ, call as u32, 0, 5),
            load(16 + 8 * argument),
            step(BPF_ALU | BPF_AND, mask, 0, 0),
            step(BPF_JMP | BPF_JEQ, value, 0, 1),
            step(BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0, 0),
            allow,
        ]);
    }
    program.push(allow);
    program
}

impl Broker {
    /// Gives up the user's terminal, and filters this process and all that it starts. It must have only one thread.
    ///
    /// Gives `None` where no such filter can be added, as under another one. Terminals are then denied.
    pub fn install() -> io::Result<Option<Self>> {
        if let Ok(terminal) = File::open("/dev/tty") {
            // SAFETY: this request takes no argument.
            if unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        let Some(mut filter) = ARCHITECTURE.map(filter) else { return Ok(None) };
        rustix::thread::set_no_new_privs(true)?;
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
            | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
            | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: `program` points at `filter`, which outlives the call. A result that is no error is a new descriptor.
        unsafe {
            let listener = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
            Ok((listener >= 0).then(|| Self(OwnedFd::from_raw_fd(listener as i32))))
        }
    }

    /// Answers the calls for as long as the reaper lives.
    pub fn serve(self) {
        loop {
            // SAFETY: the structure holds only numbers, and the kernel wants it empty.
            let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
            match self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) {
                Ok(()) => self.answer(&call),
                // The caller was ended or interrupted meanwhile.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {}
                Err(_) => return,
            }
        }
    }

    fn answer(&self, call: &seccomp_notif) {
        let hand_over = |(terminal, flags): (OwnedFd, i32)| {
            let mut addition = libc::seccomp_notif_addfd {
                id: call.id,
                flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                srcfd: terminal.as_raw_fd() as u32,
                newfd: 0,
                newfd_flags: (flags & libc::O_CLOEXEC) as u32,
            };
            self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition).ok()
        };
        if own_terminal(call).and_then(hand_over).is_none() {
            let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
            let mut go_on = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
            let _ = self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut go_on);
        }
    }

    fn request<T>(&self, what: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: each caller passes the structure that its request reads or writes.
        let result = unsafe { libc::ioctl(self.0.as_raw_fd(), what, std::ptr::from_mut(argument)) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

/// Opens the terminal that a call asks for, if it is the command's own. Gives the call's flags too.
fn own_terminal(call: &seccomp_notif) -> Option<(OwnedFd, i32)> {
    let [first, second, third, ..] = call.data.args;
    let (number, flags) = match libc::c_long::from(call.data.nr) {
        libc::SYS_ioctl => (number_behind(format!("/proc/{}/fdinfo/{}", call.pid, first as i32))?, third as i32),
        libc::SYS_openat => (number_named(call.pid, second)?, third as i32),
        _ => (number_named(call.pid, first)?, second as i32),
    };
    // With `CREATE`, the filter lets this call pass. Nothing can be created in that folder.
    let how = OFlags::from_bits_retain((flags & (libc::O_ACCMODE | libc::O_NONBLOCK)) as u32);
    let how = how | OFlags::CREATE | OFlags::NOCTTY | OFlags::CLOEXEC;
    // It is opened before the owner is looked for, so that the number cannot pass to another terminal in between.
    let terminal = rustix::fs::open(format!("/dev/pts/{number}"), how, Mode::empty()).ok()?;
    is_held_by_the_command(number).then_some((terminal, flags))
}

/// The number in a path such as `/dev/pts/3`, which lies at `address` in the caller's memory.
fn number_named(caller: u32, address: u64) -> Option<u32> {
    let mut start = [0; 20];
    File::open(format!("/proc/{caller}/mem")).ok()?.read_at(&mut start, address).ok()?;
    std::ffi::CStr::from_bytes_until_nul(&start).ok()?.to_str().ok()?.strip_prefix("/dev/pts/")?.parse().ok()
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
