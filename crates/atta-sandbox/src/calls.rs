//! Forwards selected system calls of a command to the reaper, through a seccomp filter.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use libc::{c_long, seccomp_notif};
use rustix::io::Errno;

use crate::filter::{self, Rule};
use crate::memory;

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

impl Answer {
    pub fn later(work: impl FnOnce(&Call) -> Result<Self, Errno> + Send + 'static) -> Self {
        Self::Later(Box::new(|call| work(call).unwrap_or_else(Self::Fail)))
    }
}

/// An intercepted system call. Its caller is blocked until the reaper answers.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// The listener stays open while any call waits for its answer.
    listener: RawFd,
    id: u64,
    pub caller: u32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

impl Call {
    /// Reads up to `length` bytes of the caller's memory, at the address in an argument.
    pub fn memory(&self, argument: usize, length: usize) -> Option<Vec<u8>> {
        memory::read(self.caller, self.arguments[argument], length)
    }

    /// Reads exactly `length` bytes of the caller's memory.
    pub fn read(&self, address: u64, length: usize) -> Result<Vec<u8>, Errno> {
        memory::read(self.caller, address, length).filter(|bytes| bytes.len() == length).ok_or(Errno::FAULT)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Errno> {
        // If the caller has been killed, its id may belong to another process by now.
        request(self.listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.id })?;
        memory::write(self.caller, address, bytes).then_some(()).ok_or(Errno::FAULT)
    }

    /// Gives the caller a copy of `file` at this descriptor, or else at its lowest free one, and returns the descriptor.
    /// Of the flags, only `O_CLOEXEC` counts. The call still needs an answer.
    pub fn add_file(&self, file: &OwnedFd, flags: i32, at: Option<i32>) -> Result<i32, Errno> {
        let mut addition = libc::seccomp_notif_addfd {
            id: self.id,
            flags: at.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: file.as_raw_fd() as u32,
            newfd: at.unwrap_or(0) as u32,
            newfd_flags: (flags & libc::O_CLOEXEC) as u32,
        };
        request(self.listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition)
    }

    pub fn path(&self, argument: usize) -> Option<PathBuf> {
        path_in(&self.memory(argument, libc::PATH_MAX as usize)?)
    }
}

/// The reason why a reaper cannot answer a command's calls on this machine, if there is one.
pub(crate) static OBSTACLE: LazyLock<Option<&str>> = LazyLock::new(|| {
    // The filter ends with its thread.
    let has_listener =
        || std::thread::spawn(|| matches!(Calls::select(Vec::new()), Ok(Some(_)))).join().unwrap_or(false);
    let can_read_memory = || memory::read(std::process::id(), b"own".as_ptr() as u64, 3).is_some();
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    Some(match () {
        () if filter::compile(Vec::new()).is_none() => "that needs an x86-64 or ARM64 processor",
        () if !has_listener() => {
            "atta gets no seccomp listener here, as when it runs inside its own sandbox or another one"
        }
        () if yama.trim().parse::<u8>().is_ok_and(|scope| scope > 1) => "kernel.yama.ptrace_scope is above 1",
        () if !can_read_memory() => "atta may not read the memory of its own commands here",
        () => return None,
    })
});

pub(crate) fn last_error() -> Errno {
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)
}

fn request<T>(listener: RawFd, what: libc::Ioctl, argument: &mut T) -> Result<i32, Errno> {
    // SAFETY: each caller passes the structure that its request reads or writes.
    let result = unsafe { libc::ioctl(listener, what, std::ptr::from_mut(argument)) };
    if result < 0 { Err(last_error()) } else { Ok(result) }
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
        let listener = self.descriptor.as_raw_fd();
        loop {
            // SAFETY: the structure contains only integers, and the kernel requires it to be zeroed.
            let mut notice: seccomp_notif = unsafe { std::mem::zeroed() };
            match request(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) {
                Ok(_) => {
                    let seccomp_notif { id, pid: caller, data, .. } = notice;
                    return Some(Call { listener, id, caller, number: data.nr.into(), arguments: data.args });
                }
                // The caller was killed or interrupted in the meantime.
                Err(Errno::NOENT | Errno::INTR) => {}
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
                let added = call.add_file(&file, flags, None);
                drop(file);
                return self
                    .answer(call, added.map_or_else(Answer::Fail, |descriptor| Answer::Return(descriptor.into())));
            }
            Answer::Later(work) => return Some(work),
        };
        let mut answer = libc::seccomp_notif_resp { id: call.id, val, error, flags };
        let _ = request(call.listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
        None
    }
}
