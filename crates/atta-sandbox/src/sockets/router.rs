//! Decides where a connection or a datagram goes. A port belongs to the step if all sockets on it do.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rustix::io::{Errno, Result};

use super::address::on_this_machine;
use super::receivers::{self, Binding, Receiver};
use super::table::Table;
use crate::calls::{Answer, Call};
use crate::network::{Closed, DNS_PORT, Destination, Protocol};
use crate::questions::{Question, Reply, ask};

/// What the worker has said so far.
#[derive(Default)]
struct Known {
    /// Says whether a socket belongs to another command of the step, by its inode and cookie.
    is_of_step: HashMap<(u64, Option<u64>), bool>,
    /// A relay for UDP lasts as long as the command. A tunnel for TCP serves one connection.
    relays: HashMap<SocketAddr, SocketAddr>,
}

pub(super) struct Router {
    pub table: Arc<Table>,
    closed: Closed,
    known: Mutex<Known>,
}

impl Router {
    pub fn new(closed: Closed) -> Arc<Self> {
        Arc::new(Self { table: Table::new(), closed, known: Mutex::default() })
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock()
    }

    fn is_made_here(&self, receiver: &Receiver) -> bool {
        self.table.get(receiver.inode).is_some_and(|entry| receiver.cookie.is_none_or(|cookie| cookie == entry.cookie))
    }

    /// Asks the worker whether another command of the step has this socket. This blocks.
    fn is_of_step(&self, inode: u64) -> bool {
        ask(&self.closed, &Question::IsOfStep { inode }) == Reply::OfStep
    }

    /// Returns true if a socket that the command did not create shares this address.
    pub fn is_taken(&self, protocol: Protocol, binding: Binding, port: u16) -> Result<bool> {
        let others = receivers::on_port(protocol, port)?;
        Ok(others.iter().any(|other| other.binding.overlaps(binding) && !self.is_made_here(other)))
    }

    /// Calls `then` with the local address that serves a destination. The error `CONNREFUSED` means that the port is on
    /// this machine and nothing listens there. If the worker must be asked, this happens on another thread.
    pub fn route(
        self: &Arc<Self>,
        call: &Call,
        to: Destination,
        then: impl FnOnce(&Call, Result<SocketAddr>) -> Result<Answer> + Send + 'static,
    ) -> Result<Answer> {
        match self.decide(to, false).transpose() {
            Some(target) => then(call, target),
            None => {
                let router = self.clone();
                Ok(Answer::later(move |call| then(call, router.wait_for_route(to))))
            }
        }
    }

    /// Returns what `route` passes on. This may block.
    pub fn wait_for_route(&self, to: Destination) -> Result<SocketAddr> {
        self.decide(to, true)?.ok_or(Errno::ACCESS)
    }

    /// Returns `None` if only the worker knows, and it may not be asked.
    fn decide(&self, to: Destination, may_ask: bool) -> Result<Option<SocketAddr>> {
        let (protocol, port, local) = (to.protocol, to.address.port(), on_this_machine(to.address));
        let is_given = |local: &SocketAddr| local.ip() == Ipv4Addr::LOCALHOST && self.closed.ports.contains(&port);
        if protocol == Protocol::Tcp && local.as_ref().is_some_and(is_given) {
            return Ok(local);
        }
        let mut is_served = true;
        if let Some(local) = local {
            if protocol == Protocol::Udp {
                self.table.free_port(port);
            }
            let all = if port == 0 { Vec::new() } else { receivers::on_port(protocol, port)? };
            let on = |ip| all.iter().filter(move |other| other.binding.overlaps(Binding { ip, is_v6_only: true }));
            let receivers: Vec<&Receiver> = on(local.ip()).collect();
            is_served = !receivers.is_empty() || on(to.address.ip()).any(|_| !to.address.ip().is_unspecified());
            let others: Vec<&Receiver> = receivers.iter().copied().filter(|other| !self.is_made_here(other)).collect();
            let Some(is_of_step) = self.are_of_step(&others, may_ask) else { return Ok(None) };
            if is_of_step && !receivers.is_empty() {
                // A service outside the sandbox would send its replies from another address over another device.
                let is_shared = !others.is_empty() && receivers.iter().all(|other| other.binding.ip.is_unspecified());
                let needs_loopback = is_shared && !local.ip().is_loopback();
                return Ok(Some(if needs_loopback { (Ipv4Addr::LOCALHOST, port).into() } else { local }));
            }
            // A test may wait for a port, or look for a free one, so a registry that is not running stays silent.
            let answers = |to: &u16| is_served || self.closed.ports.contains(to);
            let redirect = self.closed.redirects.iter().find(|(from, to)| *from == port && answers(to));
            if let Some((_, port)) = redirect.filter(|_| protocol == Protocol::Tcp && local.ip().is_loopback()) {
                return Ok(Some((Ipv4Addr::LOCALHOST, *port).into()));
            }
            if !is_served && port != DNS_PORT {
                return Err(Errno::CONNREFUSED);
            }
        }
        let relay = self.known().relays.get(&to.address).copied().filter(|_| protocol == Protocol::Udp);
        if relay.is_some() || !may_ask {
            return Ok(relay);
        }
        // An unspecified address means this machine.
        let to =
            Destination { address: local.filter(|_| to.address.ip().is_unspecified()).unwrap_or(to.address), ..to };
        match ask(&self.closed, &Question::Route { to, is_local: local.is_some(), is_served }) {
            Reply::Via(target) => {
                self.known()
                    .relays
                    .extend((protocol == Protocol::Udp && target != to.address).then_some((to.address, target)));
                Ok(Some(target))
            }
            Reply::Failed(error) => Err(Errno::from_raw_os_error(error)),
            Reply::No | Reply::OfStep => Err(if is_served { Errno::ACCESS } else { Errno::CONNREFUSED }),
        }
    }

    fn are_of_step(&self, receivers: &[&Receiver], may_ask: bool) -> Option<bool> {
        for receiver in receivers {
            let key = (receiver.inode, receiver.cookie);
            let known = self.known().is_of_step.get(&key).copied();
            let is_of_step = known.or_else(|| may_ask.then(|| self.is_of_step(receiver.inode)))?;
            self.known().is_of_step.insert(key, is_of_step);
            if !is_of_step {
                return Some(false);
            }
        }
        Some(true)
    }
}
