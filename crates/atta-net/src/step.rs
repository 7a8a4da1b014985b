//! The state of one step's proxy, and the choice of what happens with a connection to a host.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use atta_text::english;
use atta_text::host::{Endpoint, Host, address_of, is_loopback};
use http::{Response, StatusCode};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::address::{self, OnlyLocal};
use crate::body::{Body, discard, explain};
use crate::redirects::Redirects;
use crate::refusal::{Reason, Refusal, Refusals};
use crate::resolver::Resolver;
use crate::rules::{Handler, Rules, Trust};

/// Each download may need a connection and buffers of its own, and the worker must not run out of files or memory.
const MOST_DOWNLOADS: usize = 128;

pub(crate) enum Route {
    /// Another service of atta answers.
    Handler(Arc<dyn Handler>),
    /// `hosts` lists it.
    Listed,
    /// The step itself listens at this address.
    Own(IpAddr),
    Download(Source),
    Refused(Reason),
}

/// Why the step may download from a host.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Registry,
    /// The base asks.
    Base,
    Remembered,
    /// A registry has redirected to some of the host's addresses, or may name some of them.
    Redirect,
    /// A registry's page names this very address.
    Named,
}

impl Source {
    /// Returns true for a registry, and for a file that it names.
    pub fn is_registry(self) -> bool {
        matches!(self, Self::Registry | Self::Named)
    }
}

pub(crate) struct Step {
    pub rules: Rules,
    pub refusals: Refusals,
    pub trust: Mutex<Trust>,
    pub may_download: AtomicBool,
    pub handlers: Mutex<HashMap<Host, Arc<dyn Handler>>>,
    pub redirects: Mutex<Redirects>,
    /// The addresses at which a git server has offered a fetch.
    pub repositories: Mutex<HashSet<String>>,
    /// The hosts that are known to be in the broker's list.
    pub remembered: Mutex<HashSet<Endpoint>>,
    /// The clients that were chosen for hosts, since choosing may resolve a name.
    pub clients: Mutex<HashMap<url::Origin, reqwest::Client>>,
    pub downloads: Arc<Semaphore>,
    pub ended: CancellationToken,
    resolver: OnceLock<Resolver>,
}

impl Step {
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            refusals: Refusals::default(),
            trust: Mutex::default(),
            may_download: true.into(),
            handlers: Mutex::default(),
            redirects: Mutex::default(),
            repositories: Mutex::default(),
            remembered: Mutex::default(),
            clients: Mutex::default(),
            downloads: Arc::new(Semaphore::new(MOST_DOWNLOADS)),
            ended: CancellationToken::new(),
            resolver: OnceLock::new(),
        }
    }

    pub fn trust(&self) -> Trust {
        *self.trust.lock()
    }

    /// Runs `work` until the step ends.
    pub fn spawn(&self, work: impl Future<Output: Send + 'static> + Send + 'static) {
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(work));
    }

    /// Resolves no name, because the look-up of a name that is then refused would already carry data out.
    pub async fn route(&self, target: &Endpoint) -> Result<Route> {
        if let Some(handler) = self.handlers.lock().get(&target.host) {
            return Ok(Route::Handler(handler.clone()));
        }
        if self.rules.hosts.opens(target) {
            return Ok(Route::Listed);
        }
        if !self.may_download.load(Ordering::Relaxed) {
            return Ok(self.own_address(target).await?.map_or(Route::Refused(Reason::NotListed), Route::Own));
        }
        if self.rules.registries.allows(target) {
            return Ok(Route::Download(Source::Registry));
        }
        if self.remembered.lock().contains(target) {
            return Ok(Route::Download(Source::Remembered));
        }
        if let Some(address) = self.own_address(target).await? {
            return Ok(Route::Own(address));
        }
        Ok(if address::is_plainly_local(&target.host) {
            Route::Refused(Reason::Local)
        } else if self.trust() == Trust::Base {
            Route::Download(Source::Base)
        } else if self.rules.memory.knows(target).await? {
            self.remembered.lock().insert(target.clone());
            Route::Download(Source::Remembered)
        } else if self.redirects.lock().grants_some_of(target) || self.rules.registries.may_name_files() {
            Route::Download(Source::Redirect)
        } else {
            Route::Refused(Reason::NotListed)
        })
    }

    /// Some clients ignore `NO_PROXY`, and ask the proxy for a server that their own test has started.
    async fn own_address(&self, target: &Endpoint) -> Result<Option<IpAddr>> {
        let is_unspecified = address_of(&target.host).is_some_and(|address| address.is_unspecified());
        let candidates = match is_loopback(&target.host) && !is_unspecified {
            true => address::resolve(&target.host).await?,
            false => self.resolver.get_or_init(Resolver::of_machine).on_loopback(&target.host),
        };
        if candidates.is_empty() {
            return Ok(None);
        }
        let (is_own, port) = (self.rules.own_ports.clone(), target.port);
        let find = move || candidates.into_iter().find(|address| is_own(SocketAddr::new(*address, port)));
        Ok(tokio::task::spawn_blocking(find).await?)
    }

    /// Records a refusal, and returns the command's answer.
    pub fn refuse(&self, target: &Endpoint, reason: Reason) -> Response<Body> {
        let refusal = Refusal::of(target, reason);
        let answer = explain(StatusCode::FORBIDDEN, &refusal.explanation());
        self.refusals.add(refusal);
        answer
    }

    /// Like `refuse`, for a request whose body may still be on its way.
    pub async fn refuse_request(&self, target: &Endpoint, reason: Reason, body: Incoming) -> Response<Body> {
        let answer = self.refuse(target, reason);
        discard(body).await;
        answer
    }

    /// Answers for an error. It gives only the innermost cause, which contains no address and so no credential.
    pub fn fail(&self, target: &Endpoint, error: &anyhow::Error) -> Response<Body> {
        match error.chain().any(|cause| cause.is::<OnlyLocal>()) {
            true => self.refuse(target, Reason::Local),
            false => {
                let (target, cause) = (target.to_string(), error.root_cause().to_string());
                explain(StatusCode::BAD_GATEWAY, &english!("proxy.unreachable", target, cause))
            }
        }
    }
}
