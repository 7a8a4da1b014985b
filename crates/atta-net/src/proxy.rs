//! One step's proxy. Its ports and connections end when it is dropped.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use atta_text::host::{Endpoint, Host};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::direct::Direct;
use crate::refusal::Refusals;
use crate::rules::{Handler, Rules, Trust};
use crate::serve::Connection;
use crate::step::Step;

/// Further connections wait, so that one step cannot use up the worker's files.
const MOST_CONNECTIONS: usize = 512;
/// The usual limits of 256 and 1,024 open files are too low for one step's connections.
const OPEN_FILES: u64 = 8192;

pub struct Proxy {
    step: Arc<Step>,
    address: SocketAddr,
    redirects: Vec<(u16, u16)>,
}

impl Proxy {
    /// Must be called inside a runtime. The proxy starts with `Trust::Branch`.
    pub fn start(rules: Rules) -> io::Result<Self> {
        static RAISED: std::sync::Once = std::sync::Once::new();
        RAISED.call_once(raise_file_limit);
        let (step, places) = (Arc::new(Step::new(rules)), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let mut proxy = Self { step: step.clone(), address, redirects: Vec::new() };
        proxy.address.set_port(listen(&step, &places, None)?);
        for registry in step.rules.registries.on_loopback().into_iter().filter(|own| !step.rules.hosts.opens(own)) {
            proxy.redirects.push((registry.port, listen(&step, &places, Some(registry))?));
        }
        Ok(proxy)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns the ports of the registries on loopback, each with the port that a connection must go to instead.
    pub fn redirects(&self) -> &[(u16, u16)] {
        &self.redirects
    }

    /// Call this only while none of the step's commands runs.
    pub fn set_trust(&self, trust: Trust) {
        *self.step.trust.lock() = trust;
    }

    /// Without downloads, the step reaches only the listed hosts, the handlers and its own servers.
    pub fn allow_downloads(&self, allowed: bool) {
        self.step.may_download.store(allowed, std::sync::atomic::Ordering::Relaxed);
    }

    pub fn trust(&self) -> Trust {
        self.step.trust()
    }

    /// Lets `handler` answer all requests for `host`, whatever the other rules say.
    pub fn hand_over(&self, host: Host, handler: Arc<dyn Handler>) {
        self.step.handlers.lock().insert(host, handler);
    }

    /// Ends what `hand_over` began.
    pub fn take_back(&self, host: &Host) {
        self.step.handlers.lock().remove(host);
    }

    /// Returns what serves the connections and look-ups that do not go through the proxy.
    pub fn gate(&self) -> Arc<dyn atta_sandbox::Gate> {
        Arc::new(Direct::new(self.step.clone()))
    }

    pub fn refusals(&self) -> &Refusals {
        &self.step.refusals
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.step.ended.cancel();
    }
}

fn raise_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(OPEN_FILES, |most| most.min(OPEN_FILES));
    if limit.current.is_some_and(|current| current < wanted) {
        // With the old limit, the proxy still serves as many connections as fit.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

/// Opens a loopback port that answers as `host`, or as a proxy if there is none.
fn listen(step: &Arc<Step>, places: &Arc<Semaphore>, host: Option<Endpoint>) -> io::Result<u16> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let listener = socket.listen(1024)?;
    let port = listener.local_addr()?.port();
    step.spawn(accept(listener, step.clone(), places.clone(), host));
    Ok(port)
}

async fn accept(listener: TcpListener, step: Arc<Step>, places: Arc<Semaphore>, host: Option<Endpoint>) {
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // The worker may be out of files for a moment.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let connection = Connection { step: step.clone(), place: Arc::new(place) };
        match &host {
            Some(host) => step.spawn(connection.serve_host(Box::new(stream), host.clone())),
            None => step.spawn(connection.serve_proxy(stream)),
        }
    }
}
