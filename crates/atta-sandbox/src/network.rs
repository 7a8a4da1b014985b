//! What a confined command may reach on a closed network, besides the ports that its own step opened.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub const DNS_PORT: u16 = 53;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Protocol {
    Tcp,
    Udp,
}

/// Where a command connects or sends to. An IPv4 address is never in its IPv6 form.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Destination {
    pub protocol: Protocol,
    pub address: SocketAddr,
}

pub type Routing<'a> = Pin<Box<dyn Future<Output = std::io::Result<Option<SocketAddr>>> + Send + 'a>>;

/// Decides about each destination that does not belong to the command's step.
pub trait Gate: Send + Sync {
    /// Returns the loopback address that serves this destination, or `None` if the command may not reach it.
    /// An error means that the destination is allowed, but could not be reached.
    fn route(&self, to: Destination) -> Routing<'_>;

    /// Records that a command was refused this destination.
    fn refused(&self, to: Destination);
}

#[derive(Clone, Default)]
pub struct Network {
    /// The command may connect to these TCP ports of 127.0.0.1, such as the proxy's and the gateway's.
    pub ports: Vec<u16>,
    /// A TCP connection to the first port, on any loopback address, goes to the second port of 127.0.0.1. The step's own
    /// listeners and listed ports come first. Unless the second is in `ports`, something must listen on the first.
    pub redirects: Vec<(u16, u16)>,
    /// Without a gate, all other destinations are refused, and nothing is recorded.
    pub gate: Option<Arc<dyn Gate>>,
}

/// What the reaper knows of a closed network. It asks the worker about the rest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Closed {
    pub ports: Vec<u16>,
    pub redirects: Vec<(u16, u16)>,
    /// This is the abstract name of the worker's socket.
    pub worker: Vec<u8>,
}
