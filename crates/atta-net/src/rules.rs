//! What a step's proxy is given: the rules, and the hooks through which other crates take part.

use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use atta_text::host::{Endpoint, Hosts};
use http::{HeaderMap, Request, Response};
use hyper::body::Incoming;
use url::Url;

use crate::body::Body;
use crate::upstream::Upstream;

/// Whose code the step runs at this moment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Trust {
    /// A branch's code or an agent. It downloads from remembered hosts and registries, and loses its own credentials.
    #[default]
    Branch,
    /// A branch's set-up that a person gave secrets to. It keeps its own credentials.
    Approved,
    /// The base's code. It downloads from any host that is not local, and keeps its own credentials.
    Base,
}

impl Trust {
    pub(crate) fn keeps_credentials(self) -> bool {
        match self {
            Self::Branch => false,
            Self::Approved | Self::Base => true,
        }
    }
}

/// Returns true if the step or one of its services listens at this address.
pub type OwnPorts = Arc<dyn Fn(SocketAddr) -> bool + Send + Sync>;

pub struct Rules {
    pub hosts: Hosts,
    pub registries: Arc<dyn Registries>,
    pub memory: Arc<dyn Memory>,
    pub own_ports: OwnPorts,
    pub upstream: Arc<Upstream>,
}

/// The hosts that the repository's base has downloaded from.
#[async_trait]
pub trait Memory: Send + Sync {
    async fn knows(&self, target: &Endpoint) -> anyhow::Result<bool>;
    async fn remember(&self, target: &Endpoint) -> anyhow::Result<()>;
}

/// The registries that the user's package managers name or default to.
#[async_trait]
pub trait Registries: Send + Sync {
    /// Every command may download from a registry, whatever address it has.
    fn allows(&self, target: &Endpoint) -> bool;

    /// Programs reach these without the proxy, so each needs a listener that their connections are redirected to.
    fn on_loopback(&self) -> Vec<Endpoint> {
        Vec::new()
    }

    /// Returns true if a registry's pages may name files on other hosts.
    fn may_name_files(&self) -> bool {
        false
    }

    /// Returns true if a registry says that one of its files is at this address.
    async fn names(&self, _url: &Url) -> bool {
        false
    }

    /// Returns the way to a host whose package manager has a proxy or certificates of its own.
    fn upstream(&self, _target: &Endpoint) -> Option<Arc<Upstream>> {
        None
    }

    /// Adds the user's credentials to a download. Every download passes here, after it has been checked.
    async fn prepare(&self, _url: &mut Url, _headers: &mut HeaderMap) {}

    /// Reads or changes the answer to a download. `asked` is the address that the command asked for.
    async fn answer(&self, _asked: &Url, response: Response<Body>) -> Response<Body> {
        response
    }
}

pub struct NoRegistries;

impl Registries for NoRegistries {
    fn allows(&self, _: &Endpoint) -> bool {
        false
    }
}

/// Answers the requests for a host in the proxy's place. It must read or `discard` each body.
#[async_trait]
pub trait Handler: Send + Sync {
    async fn handle(&self, request: Request<Incoming>) -> Response<Body>;
}
