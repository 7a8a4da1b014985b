//! Sends datagrams for the command's UDP sockets, which cannot send themselves.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, Shutdown, SocketFlags, SocketType, sockopt};

use super::address::{self, Address, in_family, on_this_machine};
use super::inet::{is_blocking, local_address, reachable};
use super::message::{self, Batch};
use super::options;
use super::router::Router;
use super::table::{Entry, Table};
use crate::calls::{Answer, Call};
use crate::network::{DNS_PORT, Destination, Protocol};

pub(super) const MAX_DATAGRAM: usize = 1 << 16;
/// A caller cannot take signals while the reaper waits for it, so the reaper waits only this long for a reply.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };

fn disconnect(socket: &OwnedFd) -> Result<()> {
    rustix::net::connect_unspec(socket)?;
    // This fails on a kernel that has kept the device.
    let _ = options::tie_to_loopback(socket);
    Ok(())
}

fn has_route(target: SocketAddr) -> bool {
    UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).and_then(|own| own.connect(target)).is_ok()
}

/// Connecting sends nothing, and programs do it to rank addresses. So the destination is checked at each send instead.
pub(super) fn connect(call: &Call, table: &Table, entry: &Entry, address: Address) -> Result<Answer> {
    let socket = table.hold(call, entry)?;
    let peer = (address != Address::Unspecified).then_some(address);
    if let Some(wanted) = peer.clone().map(Address::ip).transpose()? {
        match rustix::net::connect(&socket, &in_family(on_this_machine(wanted).unwrap_or(wanted), entry.is_v6)) {
            // IPv6 has no route over the loopback device. The worker relays, and answers for any name server.
            Err(Errno::NETUNREACH | Errno::INVAL) if wanted.port() == DNS_PORT || has_route(wanted) => {}
            connected => connected?,
        }
    } else {
        disconnect(&socket)?;
    }
    table.note_port(entry.inode, local_address(&socket)?.port());
    table.change(entry.inode, |entry| entry.peer = peer);
    Ok(Answer::Return(0))
}

pub(super) fn send(call: &Call, router: &Arc<Router>, entry: Entry) -> Result<Answer> {
    let (socket, batch) = (router.table.hold(call, &entry)?, Batch::read(call, entry.peer.clone())?);
    let (wanted, table) = (batch.to.clone().ip()?, router.table.clone());
    // The kernel reports the failure of an earlier datagram in this way.
    sockopt::socket_error(&socket)??;
    router.route(call, Destination { protocol: Protocol::Udp, address: wanted }, move |call, target| {
        let sender = Sender::new(&table, &socket, &entry, wanted, target)?;
        batch.send(call, |message| message.segments().into_iter().try_for_each(|data| sender.send(data)))
    })
}

/// Sends to one destination in the name of the command's socket.
pub(super) struct Sender {
    twin: OwnedFd,
    to: SocketAddr,
    /// The port is on this machine, and nothing listens there.
    is_unheard: bool,
}

impl Sender {
    /// `target` is the router's answer for `wanted`.
    pub fn new(
        table: &Table,
        socket: &OwnedFd,
        entry: &Entry,
        wanted: SocketAddr,
        target: Result<SocketAddr>,
    ) -> Result<Self> {
        let is_unheard = target == Err(Errno::CONNREFUSED);
        let target = if is_unheard { on_this_machine(wanted).ok_or(Errno::CONNREFUSED) } else { target }?;
        let to = reachable(socket, entry, wanted, target);
        if target != wanted && !wanted.ip().is_unspecified() {
            disguise(table, socket, entry, to, wanted)?;
        }
        Ok(Self { twin: twin(table, socket, entry)?, to, is_unheard })
    }

    pub fn send(&self, data: &[u8]) -> Result<()> {
        // An empty datagram still brings the kernel's refusal. A program that opens the port just now learns nothing.
        let data = if self.is_unheard { &[] } else { data };
        rustix::net::sendto(&self.twin, data, SendFlags::DONTWAIT, &self.to).map(drop)
    }
}

/// Makes replies from `target` reach the socket, and seem to come from `wanted`. Resolvers check that.
fn disguise(table: &Table, socket: &OwnedFd, entry: &Entry, target: SocketAddr, wanted: SocketAddr) -> Result<()> {
    if entry.peer == Some(Address::Ip(wanted)) && rustix::net::getpeername(socket) != Ok(Some(target.into())) {
        // Without this, the socket would keep the source address that it chose for `wanted`.
        disconnect(socket)?;
        rustix::net::connect(socket, &target)?;
    }
    let pair = (target, in_family(wanted, entry.is_v6));
    table.change(entry.inode, |entry| {
        entry.disguises.retain(|(known, _)| *known != target);
        entry.disguises.push(pair);
    });
    Ok(())
}

/// Returns a socket with the same address. Replies go to the command's socket, because that is tied to their device.
fn twin(table: &Table, socket: &OwnedFd, entry: &Entry) -> Result<OwnedFd> {
    static SHARING: Mutex<()> = Mutex::new(());
    let _sharing = SHARING.lock();
    let family = if entry.is_v6 { AddressFamily::INET6 } else { AddressFamily::INET };
    let twin = rustix::net::socket_with(family, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    options::send_over_loopback(&twin, entry.is_v6)?;
    // This marks the twin, so that no reaper takes it for another program's socket.
    let _ = rustix::net::shutdown(&twin, Shutdown::Read);
    if entry.is_v6 {
        sockopt::set_ipv6_v6only(&twin, sockopt::ipv6_v6only(socket)?)?;
    }
    let mut own = local_address(socket)?;
    if own.port() == 0 {
        rustix::net::bind(socket, &own)?;
        own = local_address(socket)?;
    }
    table.note_port(entry.inode, own.port());
    sockopt::set_socket_reuseaddr(&twin, true)?;
    sockopt::set_socket_reuseport(&twin, true)?;
    let was_shared = sockopt::socket_reuseaddr(socket)?;
    sockopt::set_socket_reuseaddr(socket, true)?;
    // In a race, the command can give its socket a scope, which would tie the twin to another device.
    let bound = rustix::net::bind(&twin, &SocketAddr::new(own.ip(), own.port()));
    sockopt::set_socket_reuseaddr(socket, was_shared)?;
    bound.map(|()| twin)
}

/// Receives for a socket that gets replies from a relay, and gives each the sender that the command expects.
pub(super) fn receive(call: &Call, socket: Arc<OwnedFd>, entry: Entry, may_wait: bool) -> Result<Answer> {
    let flags = message::flags(call);
    if flags & libc::MSG_ERRQUEUE != 0 {
        return Ok(Answer::Resume);
    }
    let mut data = Vec::with_capacity(MAX_DATAGRAM);
    let own_flags = RecvFlags::from_bits_retain((flags & libc::MSG_PEEK) as u32) | RecvFlags::DONTWAIT;
    match rustix::net::recvfrom(&socket, rustix::buffer::spare_capacity(&mut data), own_flags) {
        Ok((_, _, sender)) => {
            let nobody = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);
            let sender = sender.and_then(|sender| sender.try_into().ok()).unwrap_or(nobody);
            let shown = entry.disguises.iter().find(|(real, _)| *real == sender).map_or(sender, |(_, shown)| *shown);
            message::deliver(call, &data, &address::encode(shown))
        }
        Err(Errno::AGAIN) if flags & libc::MSG_DONTWAIT == 0 && is_blocking(&socket) => Ok(match may_wait {
            true => Answer::later(move |call| {
                let _ = poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&PATIENCE));
                receive(call, socket, entry, false)
            }),
            false => Answer::Resume,
        }),
        Err(error) => Err(error),
    }
}
