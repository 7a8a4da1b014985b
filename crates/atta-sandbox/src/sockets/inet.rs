//! Binds the command's TCP and UDP sockets, and connects its streams.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::{Errno, Result};
use rustix::net::{SocketAddrAny, sockopt};

use super::address::{Address, in_family, on_this_machine};
use super::receivers::Binding;
use super::router::Router;
use super::table::{Entry, Kind, Table};
use crate::calls::{Answer, Call};
use crate::network::{Destination, Protocol};

pub(super) fn local_address(socket: &OwnedFd) -> Result<SocketAddr> {
    rustix::net::getsockname(socket)?.try_into()
}

pub(super) fn is_blocking(socket: &OwnedFd) -> bool {
    fcntl_getfl(socket).is_ok_and(|flags| !flags.contains(OFlags::NONBLOCK))
}

/// Returns the form of a target that this socket can reach. A tunnel has an IPv4 address even for an IPv6 destination.
pub(super) fn reachable(socket: &OwnedFd, entry: &Entry, wanted: SocketAddr, target: SocketAddr) -> SocketAddr {
    if wanted.is_ipv6() && target.is_ipv4() {
        let _ = sockopt::set_ipv6_v6only(socket, false);
    }
    in_family(target, entry.is_v6)
}

pub(super) fn bind(call: &Call, router: &Router, entry: &Entry, wanted: SocketAddr) -> Result<Answer> {
    let socket = router.table.hold(call, entry).map_err(|_| Errno::INVAL)?;
    let address = match wanted.ip() {
        IpAddr::V6(ip) if ip.is_multicast() => (Ipv6Addr::UNSPECIFIED, wanted.port()).into(),
        IpAddr::V6(ip) if !ip.is_unspecified() => on_this_machine(wanted).ok_or(Errno::ADDRNOTAVAIL)?,
        _ => wanted,
    };
    if address.port() != 0 {
        router.table.free_port(address.port());
        let protocol = if entry.kind == Kind::Tcp { Protocol::Tcp } else { Protocol::Udp };
        let binding = Binding { ip: address.ip(), is_v6_only: sockopt::ipv6_v6only(&socket) == Ok(true) };
        // The kernel lets some sockets share a port, and the command would then get another program's traffic.
        if router.is_taken(protocol, binding, address.port())? {
            return Err(Errno::ADDRINUSE);
        }
    }
    rustix::net::bind(&socket, &in_family(address, entry.is_v6))?;
    router.table.note_port(entry.inode, local_address(&socket)?.port());
    Ok(Answer::Return(0))
}

pub(super) fn connect(call: &Call, router: &Arc<Router>, entry: Entry, address: Address) -> Result<Answer> {
    let socket = router.table.hold(call, &entry)?;
    if address == Address::Unspecified {
        return rustix::net::connect_unspec(&socket).map(|()| Answer::Return(0));
    }
    let (wanted, table) = (address.ip()?, router.table.clone());
    // Some programs repeat the call to learn its result. The kernel then ignores the address.
    if let Ok(Some(peer)) = rustix::net::getpeername(&socket) {
        return connect_stream(&table, entry.inode, socket, peer, ());
    }
    router.route(call, Destination { protocol: Protocol::Tcp, address: wanted }, move |_, target| {
        let target = reachable(&socket, &entry, wanted, target?);
        connect_stream(&table, entry.inode, socket, target.into(), ())
    })
}

/// Connects without blocking the listener. `keep` lives until the connection has been made.
pub(super) fn connect_stream(
    table: &Arc<Table>,
    inode: u64,
    socket: Arc<OwnedFd>,
    target: SocketAddrAny,
    keep: impl Send + 'static,
) -> Result<Answer> {
    let (flags, table) = (fcntl_getfl(&socket)?, table.clone());
    let blocks = !flags.contains(OFlags::NONBLOCK);
    let mut result;
    if blocks {
        fcntl_setfl(&socket, flags | OFlags::NONBLOCK)?;
        result = rustix::net::connect(&socket, &target);
        // On the loopback device, the handshake is usually over by now.
        if result == Err(Errno::INPROGRESS) {
            result = rustix::net::connect(&socket, &target);
        }
        fcntl_setfl(&socket, flags)?;
    } else {
        result = rustix::net::connect(&socket, &target);
    }
    let finish = move |socket: &OwnedFd, result: Result<()>| {
        // A copy would keep the connection open after the command has closed it.
        if table.keeps_copies && rustix::net::getpeername(socket).is_ok() {
            table.drop_copy(inode);
        }
        result.map(|()| Answer::Return(0))
    };
    if blocks && matches!(result, Err(Errno::ALREADY | Errno::AGAIN)) {
        return Ok(Answer::later(move |_| {
            let _keep = keep;
            finish(&socket, rustix::net::connect(&socket, &target))
        }));
    }
    finish(&socket, result)
}
