//! Forwards selected system calls of a command to the reaper, through a seccomp filter.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW, SECCOMP_RET_USER_NOTIF,
    c_long, seccomp_notif, sock_filter,
};

/// This is the kernel's audit id of the processor architecture. Other architectures get no filter.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xC000_003E)
} else if cfg!(target_arch = "aarch64") {
    Some(0xC000_00B7)
} else {
    None
};

/// With this flag, the caller and the listener run on the same processor, which is much faster. Linux 6.6 added it.
const SYNC_WAKE_UP: u64 = 1;

/// A rule that selects calls. It sees only the lower 32 bits of an argument.
pub(crate) enum Rule {
    Always { call: c_long },
    AnyBit { call: c_long, argument: usize, bits: u32 },
    Equal { call: c_long, argument: usize, mask: u32, value: u32 },
}

fn filter(architecture: u32, rules: impl Iterator<Item = Rule>) -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let allow = step(BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
    let steps = |rule: Rule| {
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
            step(BPF_RET, SECCOMP_RET_USER_NOTIF, 0, 0),
        ]
    };
    let mut program = vec![load(4), step(BPF_JMP | BPF_JEQ, architecture, 1, 0), allow];
    program.extend(rules.flat_map(steps));
    program.push(allow);
    program
}

/// An intercepted system call. Its caller is blocked until the reaper answers.
pub(crate) struct Call {
    id: u64,
    pub caller: u32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

impl Call {
    /// Reads up to `length` bytes of the caller's memory, at the address in an argument.
    pub fn memory(&self, argument: usize, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0_u8; length];
        let own = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
        let theirs = libc::iovec { iov_base: self.arguments[argument] as *mut libc::c_void, iov_len: length };
        // SAFETY: `own` describes `bytes`, and `theirs` is an address in another process, which the kernel checks.
        let count = unsafe { libc::process_vm_readv(self.caller as libc::pid_t, &own, 1, &theirs, 1, 0) };
        bytes.truncate(count.try_into().ok()?);
        Some(bytes)
    }

    pub fn path(&self, argument: usize) -> Option<PathBuf> {
        path_in(&self.memory(argument, libc::PATH_MAX as usize)?)
    }
}

/// Returns the bytes before the first zero, if there are any.
pub(crate) fn path_in(bytes: &[u8]) -> Option<PathBuf> {
    bytes.split(|byte| *byte == 0).next().filter(|path| !path.is_empty()).map(|path| OsStr::from_bytes(path).into())
}

pub(crate) struct Calls {
    descriptor: OwnedFd,
}

impl Calls {
    /// Installs the filter for this thread and its future children. Returns `None` if the filter cannot be installed.
    pub fn select(rules: impl Iterator<Item = Rule>) -> io::Result<Option<Self>> {
        let Some(mut filter) = ARCHITECTURE.map(|architecture| filter(architecture, rules)) else { return Ok(None) };
        rustix::thread::set_no_new_privs(true)?;
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
            | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
            | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: `program` points at `filter`, which outlives the call. A successful call returns a new descriptor.
        unsafe {
            let listener = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) as i32;
            Ok((listener >= 0).then(|| {
                libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP);
                Self { descriptor: OwnedFd::from_raw_fd(listener) }
            }))
        }
    }

    /// Waits for the next selected call.
    pub fn next(&self) -> Option<Call> {
        loop {
            // SAFETY: the structure contains only integers, and the kernel requires it to be zeroed.
            let mut notice: seccomp_notif = unsafe { std::mem::zeroed() };
            match self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) {
                Ok(()) => {
                    let seccomp_notif { id, pid: caller, data, .. } = notice;
                    return Some(Call { id, caller, number: data.nr.into(), arguments: data.args });
                }
                // The caller was killed or interrupted in the meantime.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {}
                Err(_) => return None,
            }
        }
    }

    /// Makes the call return a copy of `file`. Returns false if that fails, and the call then still needs an answer.
    pub fn answer_with(&self, call: &Call, file: &OwnedFd, flags: i32) -> bool {
        let mut addition = libc::seccomp_notif_addfd {
            id: call.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: (flags & libc::O_CLOEXEC) as u32,
        };
        self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition).is_ok()
    }

    /// Lets the call run normally, so Landlock decides whether it is allowed.
    pub fn resume(&self, call: &Call) {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let mut answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        let _ = self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
    }

    fn request<T>(&self, what: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: each caller passes the structure that its request reads or writes.
        let result = unsafe { libc::ioctl(self.descriptor.as_raw_fd(), what, std::ptr::from_mut(argument)) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}
