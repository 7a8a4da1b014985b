//! One session's gateway. Its port, its placeholder and its requests end when it is dropped.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use atta_net::{Handler, Upstream};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

use crate::dispatch::{Dispatcher, RENEWAL_PATH};
use crate::forward::LARGEST_REQUEST;
use crate::ledger::{Book, Ledger, Pricer, Reading};
use crate::provider::Provider;
use crate::session::Session;

/// Further connections wait, so that one session cannot use up the worker's files.
const MOST_CONNECTIONS: usize = 128;

/// A port and a placeholder. They come first, because the agent's settings are made from them.
pub struct Entrance {
    listener: TcpListener,
    port: u16,
    placeholder: String,
}

pub struct Settings {
    pub providers: Vec<Provider>,
    pub upstream: Arc<Upstream>,
    pub budget_usd: Option<f64>,
    pub price: Pricer,
}

pub struct Gateway {
    session: Arc<Session>,
    changes: watch::Receiver<Book>,
    port: u16,
}

impl Entrance {
    /// Must be called inside a runtime.
    pub fn open() -> io::Result<Self> {
        let (socket, mut random) = (tokio::net::TcpSocket::new_v4()?, [0; 20]);
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let (port, placeholder) = (socket.local_addr()?.port(), format!("atta-placeholder-{}", hex::encode(random)));
        Ok(Self { listener: socket.listen(1024)?, port, placeholder })
    }

    pub fn placeholder(&self) -> &str {
        &self.placeholder
    }

    /// Returns the base URL that stands for the provider at `index` of the settings.
    pub fn url(&self, index: usize) -> String {
        format!("http://127.0.0.1:{}/{index}", self.port)
    }

    /// Returns the address at which a CLI renews its login.
    pub fn renewal_url(&self) -> String {
        format!("http://127.0.0.1:{}{RENEWAL_PATH}", self.port)
    }

    pub fn serve(self, settings: Settings) -> Gateway {
        let session = Arc::new(Session {
            placeholder: self.placeholder,
            providers: settings.providers,
            upstream: settings.upstream,
            ledger: Ledger::new(settings.budget_usd, settings.price),
            memory: Semaphore::new(3 * LARGEST_REQUEST),
            notes: Mutex::default(),
            ended: Default::default(),
        });
        session.spawn(accept(self.listener, session.clone()));
        // The first client reads the certificates, which can overlap with the start of the agent.
        let upstream = session.upstream.clone();
        tokio::task::spawn_blocking(move || upstream.client().is_ok());
        Gateway { changes: session.ledger.book.subscribe(), session, port: self.port }
    }
}

impl Gateway {
    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn reading(&self) -> Reading {
        self.changes.borrow().reading()
    }

    /// Waits until no request is under way.
    pub async fn settled(&mut self) {
        drop(self.changes.wait_for(Book::is_settled).await);
    }

    /// Waits until the reading or a login has changed.
    pub async fn changed(&mut self) {
        drop(self.changes.changed().await);
    }

    /// Returns a sentence for each kind of request that was refused, and for a login that could not be saved.
    pub fn notes(&self) -> Vec<String> {
        self.session.notes.lock().clone()
    }

    /// Returns the tokens of the session's logins, including renewed ones.
    pub fn login_tokens(&self) -> Vec<String> {
        self.session.logins().flat_map(|login| login.tokens()).collect()
    }

    /// Returns the hosts in whose name the gateway answers, each with the handler that the step's proxy needs.
    pub fn hosts(&self) -> Vec<(String, Arc<dyn Handler>)> {
        let handler =
            |host: &String| Arc::new(Dispatcher { session: self.session.clone(), host: Some(host.clone()) }) as _;
        let hosts: BTreeSet<_> = self.session.providers.iter().flat_map(|provider| &provider.hosts).collect();
        hosts.into_iter().map(|host| (host.clone(), handler(host))).collect()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.session.ended.cancel();
    }
}

async fn accept(listener: TcpListener, session: Arc<Session>) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let (_, shared) = (stream.set_nodelay(true), session.clone());
        let service = service_fn(move |request| {
            let dispatcher = Dispatcher { session: shared.clone(), host: None };
            async move { Ok::<_, Infallible>(dispatcher.handle(request).await) }
        });
        session.spawn(
            async move { (http1::Builder::new().serve_connection(TokioIo::new(stream), service).await, place).0 },
        );
    }
}
