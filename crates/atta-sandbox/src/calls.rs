//! Shows the reaper some of a command's system calls, through a seccomp filter.
//!
//! The kernel allows one listener, so terminals and the watch for denied writes share this one.
//! If the reaper dies, the calls that the filter picks out fail at once.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::mpsc::Sender;

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW, SECCOMP_RET_USER_NOTIF,
    c_long, seccomp_notif, sock_filter,
};
use rustix::fs::Mode;

use crate::terminals;
use crate::writes::{self, Watch};

/// The kernel's name for this processor's calls. Other processors get no filter.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xC000_003E)
} else if cfg!(target_arch = "aarch64") {
    Some(0xC000_00B7)
} else {
    None
};

/// The reaper is filtered too, and would wait for its own answer. An `openat` with this mode is not picked out.
pub(crate) const UNSEEN: Mode = Mode::SVTX;

/// Which calls to pick out. Only the lower half of an argument is looked at.
pub(crate) enum Rule {
    Always { call: c_long },
    AnyBit { call: c_long, argument: usize, bits: u32 },
    Equal { call: c_long, argument: usize, mask: u32, value: u32 },
}

fn filter(architecture: u32, rules: impl Iterator<Item = Rule>) -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let allow = step(BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
    let steps = |rule: Rule, verdict: u32| {
        let (call, argument, mask, value, is_equal) = match rule {
            Rule::Always { call } => (call, 0, 0, 0, true),
            Rule::AnyBit { call, argument, bits } => (call, argument, bits, 0, false),
            Rule::Equal { call, argument, mask, value } => (call, argument, mask, value, true),
        };
        [
            load(0),
            step(BPF_JMP | BPF_JEQ, call as u32, 0, 4),
            load(16 + 8 * argument),
            step(BPF_ALU | BPF_AND, mask, 0, 0),
            step(BPF_JMP | BPF_JEQ, value, (!is_equal).into(), is_equal.into()),
            step(BPF_RET, verdict, 0, 0),
        ]
    };
    let unseen = Rule::Equal { call: libc::SYS_openat, argument: 3, mask: u32::MAX, value: UNSEEN.bits() };
    let mut program = vec![load(4), step(BPF_JMP | BPF_JEQ, architecture, 1, 0), allow];
    program.extend(steps(unseen, SECCOMP_RET_ALLOW));
    program.extend(rules.flat_map(|rule| steps(rule, SECCOMP_RET_USER_NOTIF)));
    program.push(allow);
    program
}

/// A call whose caller waits for the reaper's answer.
pub(crate) struct Call {
    pub caller: u32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

impl Call {
    /// Up to `length` bytes from where an argument points.
    pub fn memory(&self, argument: usize, length: usize) -> Option<Vec<u8>> {
        let (memory, mut bytes) = (File::open(format!("/proc/{}/mem", self.caller)).ok()?, vec![0; length]);
        let count = memory.read_at(&mut bytes, self.arguments[argument]).ok()?;
        bytes.truncate(count);
        Some(bytes)
    }

    pub fn path(&self, argument: usize) -> Option<PathBuf> {
        path_in(&self.memory(argument, libc::PATH_MAX as usize)?)
    }
}

/// The bytes before the first zero, if there are any.
pub(crate) fn path_in(bytes: &[u8]) -> Option<PathBuf> {
    bytes.split(|byte| *byte == 0).next().filter(|path| !path.is_empty()).map(|path| OsStr::from_bytes(path).into())
}

pub(crate) struct Listener {
    descriptor: OwnedFd,
    watch: Option<Watch>,
}

impl Listener {
    /// Gives up the user's terminal, and filters this process and all that it starts. It must have only one thread.
    ///
    /// Gives `None` where no such filter can be added, as under another one. Terminals are then denied, and nothing
    /// is watched.
    pub fn install(watch: Option<Watch>) -> io::Result<Option<Self>> {
        terminals::give_up_the_users()?;
        let rules = terminals::rules().chain(watch.iter().flat_map(|_| writes::rules()));
        let Some(mut filter) = ARCHITECTURE.map(|architecture| filter(architecture, rules)) else { return Ok(None) };
        rustix::thread::set_no_new_privs(true)?;
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
            | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
            | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: `program` points at `filter`, which outlives the call. A result that is no error is a new descriptor.
        unsafe {
            let listener = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
            Ok((listener >= 0).then(|| Self { descriptor: OwnedFd::from_raw_fd(listener as i32), watch }))
        }
    }

    /// Answers the calls for as long as the reaper lives. A denied path is sent before its caller goes on.
    pub fn serve(mut self, denied: Sender<PathBuf>) {
        loop {
            // SAFETY: the structure holds only numbers, and the kernel wants it empty.
            let mut notice: seccomp_notif = unsafe { std::mem::zeroed() };
            match self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) {
                Ok(()) => {
                    let call = Call { caller: notice.pid, number: notice.data.nr.into(), arguments: notice.data.args };
                    if let Some(path) = self.watch.as_mut().and_then(|watch| watch.see(&call)) {
                        let _ = denied.send(path);
                    }
                    self.answer(notice.id, &call);
                }
                // The caller was ended or interrupted meanwhile.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {}
                Err(_) => return,
            }
        }
    }

    /// Hands over one of the command's own terminals, or lets the call go on to Landlock.
    fn answer(&self, id: u64, call: &Call) {
        let hand_over = |(terminal, flags): (OwnedFd, i32)| {
            let mut addition = libc::seccomp_notif_addfd {
                id,
                flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                srcfd: terminal.as_raw_fd() as u32,
                newfd: 0,
                newfd_flags: (flags & libc::O_CLOEXEC) as u32,
            };
            self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition).ok()
        };
        if terminals::own(call).and_then(hand_over).is_none() {
            let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
            let mut go_on = libc::seccomp_notif_resp { id, val: 0, error: 0, flags };
            let _ = self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut go_on);
        }
    }

    fn request<T>(&self, what: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: each caller passes the structure that its request reads or writes.
        let result = unsafe { libc::ioctl(self.descriptor.as_raw_fd(), what, std::ptr::from_mut(argument)) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}
