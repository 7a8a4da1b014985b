//! Hands each socket call to the code for its kind of socket.

use std::sync::Arc;

use rustix::io::{Errno, Result};

use super::address::Address;
use super::router::Router;
use super::table::{Entry, Kind};
use super::unix::Guard;
use super::{bridge, create, inet, rules, udp};
use crate::Policy;
use crate::access::Access;
use crate::calls::{Answer, Call};
use crate::filter::Rule;
use crate::handler::Handler;
use crate::network::Closed;

pub(crate) struct Sockets {
    router: Arc<Router>,
    unix: Arc<Guard>,
    /// This is true if Landlock cannot decide about Unix sockets.
    guards_unix: bool,
}

impl Sockets {
    pub fn new(closed: Closed, policy: Policy) -> Self {
        let router = Router::new(closed);
        let unix = Arc::new(Guard { table: router.table.clone(), policy });
        Self { router, unix, guards_unix: !crate::landlock::guards_unix_sockets() }
    }

    fn connect(&self, call: &Call) -> Result<Answer> {
        let (entry, address) = (self.router.table.named_by(call), || address_in(call));
        match entry {
            Ok(Some(entry)) => match entry.kind {
                Kind::Tcp => inet::connect(call, &self.router, entry, address()?),
                Kind::Udp => udp::connect(call, &self.router.table, &entry, address()?),
                Kind::UnixStream | Kind::UnixDatagram => self.unix.connect(call, entry, address()?),
            },
            _ if !self.guards_unix => Ok(Answer::Resume),
            Err(error) => Err(error),
            // A netlink socket talks to the kernel anyway. Any other socket came from `accept` or `socketpair`.
            Ok(None) => {
                if address()? == Address::Netlink {
                    Ok(Answer::Return(0))
                } else {
                    Err(Errno::ISCONN)
                }
            }
        }
    }

    /// Handles the calls that are harmless when they run normally.
    fn assist(&self, call: &Call, entry: Entry) -> Result<Answer> {
        let table = &self.router.table;
        match (call.number, entry.kind) {
            (libc::SYS_bind, Kind::Tcp | Kind::Udp) => {
                return inet::bind(call, &self.router, &entry, address_in(call)?.ip()?);
            }
            (libc::SYS_bind, Kind::UnixStream | Kind::UnixDatagram) => {
                return self.unix.bind(call, &entry, address_in(call)?);
            }
            (libc::SYS_listen, Kind::Tcp | Kind::UnixStream) => table.drop_copy(entry.inode),
            (_, Kind::Tcp | Kind::UnixStream) | (libc::SYS_listen, _) => {}
            (libc::SYS_dup | libc::SYS_fcntl, _) => return Ok(create::duplicate(call, &*table.hold(call, &entry)?)),
            (libc::SYS_recvfrom | libc::SYS_recvmsg, _) if entry.disguises.is_empty() => {}
            (libc::SYS_recvfrom | libc::SYS_recvmsg, _) => {
                return udp::receive(call, table.hold(call, &entry)?, entry, true);
            }
            (_, Kind::Udp) => return udp::send(call, &self.router, entry),
            (_, Kind::UnixDatagram) => return self.unix.send(call, entry),
        }
        Ok(Answer::Resume)
    }
}

fn address_in(call: &Call) -> Result<Address> {
    Address::read(call, call.arguments[1], call.arguments[2])
}

impl Handler for Sockets {
    fn rules(&self) -> Vec<Rule> {
        rules::all(self.guards_unix, self.router.table.keeps_copies)
    }

    fn handle(&mut self, call: &Call, _: Option<&Access>) -> Option<Answer> {
        let entry = || self.router.table.named_by(call).ok().flatten();
        let answer = match call.number {
            libc::SYS_socket => create::socket(call, &self.router.table),
            libc::SYS_socketpair => create::pair(call),
            libc::SYS_connect => self.connect(call),
            libc::SYS_bind | libc::SYS_listen | libc::SYS_dup => self.assist(call, entry()?),
            libc::SYS_fcntl if [libc::F_DUPFD, libc::F_DUPFD_CLOEXEC].contains(&(call.arguments[1] as i32)) => {
                self.assist(call, entry()?)
            }
            libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => {
                self.assist(call, entry()?)
            }
            libc::SYS_recvfrom | libc::SYS_recvmsg => self.assist(call, entry()?),
            number if rules::PLACING_CALLS.contains(&number) => bridge::duplicate(call, &self.router, entry()?),
            _ => return None,
        };
        Some(answer.unwrap_or_else(Answer::Fail))
    }
}
