//! Finds out whether this machine can close a command's network.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::OnceLock;

use rustix::io::{Errno, Result};
use rustix::net::SendFlags;

use super::table::Kind;
use super::{create, inet};
use crate::calls;

/// Returns the reason if it cannot.
pub(crate) fn check() -> std::result::Result<(), &'static str> {
    static OBSTACLE: OnceLock<Option<&str>> = OnceLock::new();
    OBSTACLE.get_or_init(obstacle).map_or(Ok(()), Err)
}

fn obstacle() -> Option<&'static str> {
    Some(match () {
        () if !crate::landlock::guards_tcp() => "that needs Linux 6.7 or later, with Landlock ABI 4",
        () if calls::OBSTACLE.is_some() => return *calls::OBSTACLE,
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
