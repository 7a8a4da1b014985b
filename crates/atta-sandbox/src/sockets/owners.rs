//! Tells the worker whether a port belongs to a step, since the proxy also connects for the step's commands.

use std::net::SocketAddr;

use super::receivers::{self, Binding};
use crate::network::Protocol;
use crate::step::Step;

impl Step {
    /// Returns true if only this step listens at this loopback address, or one of its commands lists the port.
    /// This blocks.
    pub fn owns(&self, address: SocketAddr) -> bool {
        let binding = Binding { ip: address.ip().to_canonical(), is_v6_only: true };
        let is_own = || {
            let mut listeners = receivers::on_port(Protocol::Tcp, address.port()).unwrap_or_default();
            listeners.retain(|listener| listener.binding.overlaps(binding));
            !listeners.is_empty() && listeners.iter().all(|listener| self.has_socket(None, listener.inode))
        };
        binding.ip.is_loopback() && (self.lists_port(address.port()) || is_own())
    }
}
