//! The kernel's calls for System V objects and POSIX message queues.

use std::ffi::CString;
use std::os::fd::{FromRawFd, OwnedFd};

use rustix::io::{Errno, Result};

use crate::store_path::{Kind, StorePath};

fn checked(result: impl Into<i64>) -> Result<i64> {
    match result.into() {
        -1 => Err(crate::calls::last_error()),
        value => Ok(value),
    }
}

fn queue_name(id: u64) -> CString {
    CString::new(format!("atta-{id}")).unwrap_or_default()
}

/// Finds or creates a System V object. `size` is the bytes of a segment, or the number of semaphores.
pub(crate) fn get(kind: Kind, key: i32, size: u64, flags: i32) -> Result<u64> {
    // SAFETY: these calls take only numbers.
    let id = unsafe {
        match kind {
            Kind::Segment => libc::shmget(key, size as usize, flags),
            Kind::Semaphores => libc::semget(key, size as i32, flags),
            Kind::Messages => libc::msgget(key, flags),
            Kind::PosixQueue => return Err(Errno::INVAL),
        }
    };
    checked(id).map(|id| id as u64)
}

pub(crate) fn open_queue(
    id: u64,
    flags: i32,
    mode: u64,
    attributes: Option<[u8; size_of::<libc::mq_attr>()]>,
) -> Result<OwnedFd> {
    let (name, attributes) = (queue_name(id), attributes.as_ref().map_or(std::ptr::null(), |bytes| bytes.as_ptr()));
    // SAFETY: both pointers are valid during the call, which returns a new descriptor if it succeeds.
    unsafe {
        let queue = checked(libc::syscall(libc::SYS_mq_open, name.as_ptr(), flags, mode & 0o777, attributes))?;
        Ok(OwnedFd::from_raw_fd(queue as i32))
    }
}

pub(crate) fn remove(kind: Kind, id: u64) -> Result<i64> {
    // SAFETY: removal reads no structure, and the name is valid during the call.
    unsafe {
        match kind {
            Kind::Segment => checked(libc::shmctl(id as i32, libc::IPC_RMID, std::ptr::null_mut())),
            Kind::Semaphores => checked(libc::semctl(id as i32, 0, libc::IPC_RMID)),
            Kind::Messages => checked(libc::msgctl(id as i32, libc::IPC_RMID, std::ptr::null_mut())),
            Kind::PosixQueue => checked(libc::syscall(libc::SYS_mq_unlink, queue_name(id).as_ptr())),
        }
    }
}

/// Returns the process that created a segment.
fn creator_of_segment(id: u64) -> Result<u64> {
    // SAFETY: the structure contains only integers, and the call fills it in.
    unsafe {
        let mut facts: libc::shmid_ds = std::mem::zeroed();
        checked(libc::shmctl(id as i32, libc::IPC_STAT, &mut facts)).map(|_| facts.shm_cpid as u64)
    }
}

/// A removed segment lasts until its last user detaches, so its record stays. Another program may then get its id.
pub(crate) fn is_own(store: &StorePath, kind: Kind, id: u64) -> bool {
    store.creator(kind, id).is_some_and(|recorded| {
        kind != Kind::Segment
            || creator_of_segment(id).map_or_else(|error| error == Errno::ACCESS, |own| own == recorded)
    })
}
