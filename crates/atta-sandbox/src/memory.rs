//! Reads and writes the memory of a command's process.
//!
//! Some container runtimes refuse the calls for this, so the slower file in `/proc` serves there.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// Moves bytes with `process_vm_readv` or `process_vm_writev`, and returns their count.
fn transfer(call: libc::c_long, process: u32, address: u64, own: libc::iovec) -> io::Result<usize> {
    let theirs = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: own.iov_len };
    // SAFETY: each caller's `own` describes a slice that allows this call. The kernel checks the other process's address.
    let count = unsafe { libc::syscall(call, libc::c_long::from(process), &own, 1_usize, &theirs, 1_usize, 0_usize) };
    count.try_into().map_err(|_| io::Error::last_os_error())
}

fn file_instead(error: io::Error, process: u32) -> io::Result<File> {
    match error.raw_os_error() {
        Some(libc::EPERM | libc::ENOSYS) => File::options().read(true).write(true).open(format!("/proc/{process}/mem")),
        _ => Err(error),
    }
}

/// Returns fewer bytes if the memory ends early.
pub(crate) fn read(process: u32, address: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0_u8; length];
    let own = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let count = transfer(libc::SYS_process_vm_readv, process, address, own)
        .or_else(|error| file_instead(error, process)?.read_at(&mut bytes, address));
    bytes.truncate(count.ok()?);
    Some(bytes)
}

/// Returns true if all the bytes were written.
pub(crate) fn write(process: u32, address: u64, bytes: &[u8]) -> bool {
    let own = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    transfer(libc::SYS_process_vm_writev, process, address, own)
        .or_else(|error| file_instead(error, process)?.write_at(bytes, address))
        .is_ok_and(|count| count == bytes.len())
}
