//! Serves a connected UDP socket that the command moves to a low descriptor, as bash does for `/dev/udp`.
//!
//! The filter does not see a `write` there. So the descriptor gets one end of a pair, and the reaper carries the
//! datagrams between the other end and the socket.

use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use super::address::Address;
use super::router::Router;
use super::rules::DATAGRAM_DESCRIPTORS;
use super::table::Entry;
use super::udp::{MAX_DATAGRAM, Sender};
use crate::calls::{Answer, Call};
use crate::network::{Destination, Protocol};

/// Handles `dup2` and `dup3`.
pub(super) fn duplicate(call: &Call, router: &Arc<Router>, entry: Entry) -> Result<Answer> {
    let [_, place, flags, ..] = call.arguments.map(|argument| argument as i32);
    let flags = if call.number == libc::SYS_dup3 { flags } else { 0 };
    // Standard input is only read, which needs no help.
    let is_hidden = place > 0 && !DATAGRAM_DESCRIPTORS.iter().any(|range| range.contains(&place));
    let (Some(Address::Ip(peer)), true) = (entry.peer.clone(), is_hidden) else { return Ok(Answer::Resume) };
    let bridge = Bridge { socket: router.table.hold(call, &entry)?, router: router.clone(), entry, peer };
    // The command could not learn of a later refusal.
    router.route(call, bridge.destination(), move |call, target| {
        target.map(drop).or_else(|error| if error == Errno::CONNREFUSED { Ok(()) } else { Err(error) })?;
        let (own, theirs) =
            rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        std::thread::Builder::new().spawn(move || bridge.carry(&own)).map_err(|_| Errno::NOMEM)?;
        Ok(Answer::Return(call.add_file(&theirs, flags, Some(place))?.into()))
    })
}

struct Bridge {
    router: Arc<Router>,
    socket: Arc<OwnedFd>,
    entry: Entry,
    peer: SocketAddr,
}

impl Bridge {
    fn destination(&self) -> Destination {
        Destination { protocol: Protocol::Udp, address: self.peer }
    }

    /// Runs until the command has closed its end. A datagram may be lost.
    fn carry(&self, end: &OwnedFd) -> Result<()> {
        let (mut data, mut takes_replies) = (vec![0; MAX_DATAGRAM], false);
        loop {
            let mut files = [PollFd::new(end, PollFlags::IN), PollFd::new(&self.socket, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut files[..1 + usize::from(takes_replies)], None))?;
            if files[0].revents().is_empty() {
                if let Ok((length, _)) = rustix::net::recv(&self.socket, &mut data[..], RecvFlags::DONTWAIT) {
                    let _ = rustix::net::send(end, &data[..length], SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
                }
                continue;
            }
            let (length @ 1.., _) = rustix::net::recv(end, &mut data[..], RecvFlags::empty())? else { return Ok(()) };
            let (table, target) = (&self.router.table, self.router.wait_for_route(self.destination()));
            let _ = Sender::new(table, &self.socket, &self.entry, self.peer, target)
                .and_then(|sender| sender.send(&data[..length]));
            // While the command still has the socket itself, it reads the replies there.
            takes_replies = takes_replies || !table.has_open(|entry| entry.inode == self.entry.inode);
        }
    }
}
