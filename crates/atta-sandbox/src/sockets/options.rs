//! Sets the socket options that rustix does not offer.

use std::os::fd::{AsRawFd, OwnedFd};

use rustix::io::{Errno, Result};

/// The loopback device has this index in every network namespace.
pub(super) const LOOPBACK: i32 = 1;

fn set<T>(socket: &OwnedFd, level: i32, name: i32, value: &T) -> Result<()> {
    let (pointer, length) = (std::ptr::from_ref(value).cast(), size_of::<T>() as libc::socklen_t);
    // SAFETY: the pointer and the length describe `value`, which the kernel only reads.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, pointer, length) } {
        0 => Ok(()),
        _ => Err(crate::calls::last_error()),
    }
}

/// Without a capability, nobody can change the device again.
pub(super) fn tie_to_loopback(socket: &OwnedFd) -> Result<()> {
    set(socket, libc::SOL_SOCKET, libc::SO_BINDTOIFINDEX, &LOOPBACK)
}

/// Drops datagrams from other machines for good. A UDP socket loses its device when it is disconnected.
pub(super) fn receive_only_from_loopback(socket: &OwnedFd) -> Result<()> {
    let step = |code: u32, jf: u8, k: u32| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, (libc::SKF_AD_OFF + libc::SKF_AD_HATYPE) as u32),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::ARPHRD_LOOPBACK.into()),
        step(libc::BPF_RET, 0, u32::MAX),
        step(libc::BPF_RET, 0, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    match set(socket, libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, &program) {
        // A kernel may keep socket filters for root. The socket is then still tied to its device.
        Err(Errno::PERM) => Ok(()),
        attached => attached.and_then(|()| set(socket, libc::SOL_SOCKET, libc::SO_LOCK_FILTER, &1)),
    }
}

/// Unlike a tied socket, this socket does not get its port's datagrams before other sockets do.
pub(super) fn send_over_loopback(socket: &OwnedFd, is_v6: bool) -> Result<()> {
    set(socket, libc::IPPROTO_IP, libc::IP_UNICAST_IF, &LOOPBACK.to_be())?;
    if is_v6 { set(socket, libc::IPPROTO_IPV6, libc::IPV6_UNICAST_IF, &LOOPBACK.to_be()) } else { Ok(()) }
}
