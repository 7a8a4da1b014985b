//! Forwards selected system calls of a command to the reaper, through a seccomp filter.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libc::{c_long, seccomp_notif};
use rustix::io::Errno;

use crate::filter::{self, Rule};

/// With this flag, the caller and the listener run on the same processor, which is much faster. Linux 6.6 added it.
const SYNC_WAKE_UP: u64 = 1;

pub(crate) type Work = Box<dyn FnOnce(&Call) -> Answer + Send>;

pub(crate) enum Answer {
    /// The call runs normally. Its arguments may have changed in the meantime, so only the kernel's own checks count.
    Resume,
    Return(i64),
    Fail(Errno),
    /// The call returns a copy of this file. Of the flags, only `O_CLOEXEC` counts.
    File(OwnedFd, i32),
    /// This work may block, so it gets a thread of its own.
    Later(Work),
}

/// An intercepted system call. Its caller is blocked until the reaper answers.
#[derive(Clone, Copy)]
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
    pub fn select(rules: Vec<Rule>) -> io::Result<Option<Self>> {
        let Some(mut filter) = filter::compile(rules) else { return Ok(None) };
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

    /// Answers a call. If the answer needs more work, this returns the work.
    pub fn answer(&self, call: &Call, answer: Answer) -> Option<Work> {
        let (val, error, flags) = match answer {
            Answer::Resume => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Return(value) => (value, 0, 0),
            Answer::Fail(error) => (0, -error.raw_os_error(), 0),
            Answer::File(file, flags) => {
                let mut addition = libc::seccomp_notif_addfd {
                    id: call.id,
                    flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                    srcfd: file.as_raw_fd() as u32,
                    newfd: 0,
                    newfd_flags: (flags & libc::O_CLOEXEC) as u32,
                };
                (0, -self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition).err()?.raw_os_error()?, 0)
            }
            Answer::Later(work) => return Some(work),
        };
        let mut answer = libc::seccomp_notif_resp { id: call.id, val, error, flags };
        let _ = self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
        None
    }

    fn request<T>(&self, what: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: each caller passes the structure that its request reads or writes.
        let result = unsafe { libc::ioctl(self.descriptor.as_raw_fd(), what, std::ptr::from_mut(argument)) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}
