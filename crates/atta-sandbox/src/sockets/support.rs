//! Finds out whether this machine can close a command's network.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::OnceLock;

use rustix::io::{Errno, Result};
use rustix::net::SendFlags;

use super::table::Kind;
use super::{create, inet};
use crate::calls::{self, Calls};

/// Returns the reason if it cannot.
pub(crate) fn check() -> std::result::Result<(), &'static str> {
    static OBSTACLE: OnceLock<Option<&str>> = OnceLock::new();
    OBSTACLE.get_or_init(obstacle).map_or(Ok(()), Err)
}

fn obstacle() -> Option<&'static str> {
    // The filter ends with its thread.
    let has_listener =
        || std::thread::spawn(|| matches!(Calls::select(Vec::new()), Ok(Some(_)))).join().unwrap_or(false);
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    Some(match () {
        () if crate::filter::compile(Vec::new()).is_none() => "that needs an x86-64 or ARM64 processor",
        () if !crate::landlock::guards_tcp() => "that needs Linux 6.7 or later, with Landlock ABI 4",
        () if !has_listener() => {
            "atta gets no seccomp listener here, as when it runs inside its own sandbox or another one"
        }
        () if yama.trim().parse::<u8>().is_ok_and(|scope| scope > 1) => "kernel.yama.ptrace_scope is above 1",
        () if !calls::can_read_memory() => "atta may not read the memory of its own commands here",
        () if send_to_itself() != Ok(Err(Errno::PIPE)) => "this kernel cannot confine a UDP socket",
        () => return None,
    })
}

/// No manual promises that a UDP socket stays silent after `shutdown`, so this tries it.
fn send_to_itself() -> Result<Result<usize>> {
    let socket = create::confined(libc::AF_INET, libc::SOCK_DGRAM, Kind::Udp)?;
    rustix::net::bind(&socket, &SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
    Ok(rustix::net::sendto(&socket, b"x", SendFlags::NOSIGNAL, &inet::local_address(&socket)?))
}
