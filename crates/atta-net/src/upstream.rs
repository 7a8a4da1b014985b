//! Makes the worker's connections for commands and agents, with the user's corporate proxy and certificates.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use atta_text::host::{Endpoint, address_of};
use futures_util::future::select_ok;
use http::{Request, header};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Client;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tower_service::Service;
use url::Url;

use crate::address::{self, OPTIONAL_LOOKUP, OnlyLocal, Resolver};
use crate::body::full;
use crate::certificates::{self, Variables};
use crate::corporate::{Corporate, is_socks};

const CONNECT: Duration = Duration::from_secs(30);
const NEXT_ADDRESS: Duration = Duration::from_millis(250);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// What a tool's own settings change in the way to a host.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Way {
    pub certificate_files: Vec<PathBuf>,
    /// The address of a proxy, and the hosts that it is not for.
    pub proxy: Option<(String, String)>,
    pub skips_verification: bool,
}

/// It reads no certificate until its first use.
pub struct Upstream {
    corporate: Result<Corporate>,
    certificate_files: Vec<PathBuf>,
    skips_verification: bool,
    tls: OnceLock<Result<ClientConfig>>,
    any: OnceLock<Result<Client>>,
    remote: OnceLock<Result<Client>>,
}

fn borrowed<T>(made: &Result<T>) -> Result<&T> {
    made.as_ref().map_err(|error| anyhow!("{error:#}"))
}

impl Upstream {
    /// It trusts the system's roots, the files that `variables` name, and `certificate_files`.
    pub fn new(variables: &Variables, certificate_files: &[PathBuf]) -> Self {
        Self {
            corporate: Corporate::new(variables),
            certificate_files: [&certificates::users_files(variables), certificate_files].concat(),
            skips_verification: false,
            tls: OnceLock::new(),
            any: OnceLock::new(),
            remote: OnceLock::new(),
        }
    }

    /// Returns the one for this process's environment, whose connections all steps reuse.
    pub fn shared() -> Arc<Self> {
        Self::trusting(&[])
    }

    /// Like `shared`, but it also trusts these files.
    pub fn trusting(certificate_files: &[PathBuf]) -> Arc<Self> {
        Self::by(Way { certificate_files: certificate_files.to_vec(), ..Way::default() })
    }

    /// Like `shared`, but with a tool's own settings.
    pub fn by(way: Way) -> Arc<Self> {
        static KNOWN: Mutex<BTreeMap<Way, Arc<Upstream>>> = Mutex::new(BTreeMap::new());
        let make = |way: &Way| {
            let mut variables: Variables = std::env::vars_os().collect();
            if let Some((proxy, exceptions)) = &way.proxy {
                let own = [("http_proxy", proxy), ("https_proxy", proxy), ("no_proxy", exceptions)];
                let given = own.into_iter().filter(|(_, value)| !value.is_empty());
                variables.extend(given.map(|(name, value)| (name.into(), value.into())));
            }
            let skips_verification = way.skips_verification;
            Arc::new(Self { skips_verification, ..Self::new(&variables, &way.certificate_files) })
        };
        KNOWN.lock().entry(way).or_insert_with_key(make).clone()
    }

    /// Returns a client for hosts that the user named, at any address. It follows no redirect, decompresses nothing,
    /// and limits only the time to connect.
    pub fn client(&self) -> Result<&Client> {
        borrowed(self.any.get_or_init(|| Ok(borrowed(&self.corporate)?.apply(self.builder(Resolver::Any)?)?.build()?)))
    }

    /// Returns a client that cannot reach a local address. Its refusal is the error `OnlyLocal`.
    pub async fn remote_client(&self, scheme: &str, target: &Endpoint) -> Result<&Client> {
        ensure!(!address::is_plainly_local(&target.host), OnlyLocal);
        if borrowed(&self.corporate)?.proxy_for(scheme, target).is_none() {
            return borrowed(self.remote.get_or_init(|| Ok(self.builder(Resolver::Remote)?.build()?)));
        }
        // The corporate proxy resolves the name again, so this check is all that can be done here.
        let found = timeout(OPTIONAL_LOOKUP, address::resolve_remote(&target.host)).await;
        ensure!(!found.is_ok_and(|found| found.is_err_and(|error| error.is::<OnlyLocal>())), OnlyLocal);
        self.client()
    }

    fn tls(&self) -> Result<ClientConfig> {
        let make = || certificates::client_config(&self.certificate_files, self.skips_verification);
        borrowed(self.tls.get_or_init(make)).cloned()
    }

    fn builder(&self, resolver: Resolver) -> Result<reqwest::ClientBuilder> {
        let mut tls = self.tls()?;
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Client::builder()
            .tls_backend_preconfigured(tls)
            .no_proxy()
            .dns_resolver(resolver)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT)
            .pool_idle_timeout(Duration::from_secs(30))
            // Steps share a connection, so a command that stops reading a few streams must not use up its window.
            .http2_initial_stream_window_size(2 << 20)
            .http2_initial_connection_window_size(1 << 30)
            .http2_keep_alive_interval(Duration::from_secs(60)))
    }

    /// Returns true if `connect` asks the corporate proxy for this target.
    pub(crate) fn is_proxied(&self, target: &Endpoint) -> bool {
        self.corporate.as_ref().is_ok_and(|corporate| corporate.proxy_for("https", target).is_some())
    }

    /// Opens a plain connection. Most corporate proxies refuse every port but 443, so such a port is then tried directly.
    pub async fn connect(&self, target: &Endpoint) -> Result<Box<dyn Stream>> {
        let Some(proxy) = borrowed(&self.corporate)?.proxy_for("https", target) else {
            return Ok(Box::new(connect_directly(target).await?));
        };
        match timeout(CONNECT, self.tunnel(&proxy, target)).await.context("the corporate proxy did not answer")? {
            Err(refused) if target.port != 443 => Ok(Box::new(connect_directly(target).await.map_err(|_| refused)?)),
            tunnel => tunnel,
        }
    }

    async fn tunnel(&self, proxy: &Intercept, target: &Endpoint) -> Result<Box<dyn Stream>> {
        let url = Url::parse(&proxy.uri().to_string())?;
        if is_socks(url.scheme()) {
            return Ok(Box::new(through_socks(proxy, target).await?));
        }
        let at = Endpoint::of(&url).context("the corporate proxy has no valid address")?;
        let mut stream: Box<dyn Stream> = Box::new(connect_directly(&at).await?);
        if url.scheme() == "https" {
            let name =
                address_of(&at.host).map_or_else(|| ServerName::try_from(at.host.to_string()), |ip| Ok(ip.into()))?;
            stream = Box::new(TlsConnector::from(Arc::new(self.tls()?)).connect(name, stream).await?);
        }
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let mut request =
            Request::connect(target.to_string()).header(header::HOST, target.to_string()).body(full(""))?;
        request.headers_mut().extend(proxy.basic_auth().map(|login| (header::PROXY_AUTHORIZATION, login.clone())));
        let open = async move {
            let response = sender.send_request(request).await?;
            ensure!(response.status().is_success(), "the corporate proxy answered {}", response.status());
            Ok(hyper::upgrade::on(response).await?)
        };
        let (tunnel, ()) = tokio::try_join!(open, async { Ok(connection.with_upgrades().await?) })?;
        Ok(Box::new(TokioIo::new(tunnel)))
    }
}

async fn through_socks(proxy: &Intercept, target: &Endpoint) -> Result<TcpStream> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    let mut socks = SocksV5::new(proxy.uri().clone(), connector);
    if let Some((user, password)) = proxy.raw_auth() {
        socks = socks.with_auth(user.to_owned(), password.to_owned());
    }
    Ok(socks.call(format!("https://{target}").parse()?).await?.into_inner())
}

async fn connect_directly(target: &Endpoint) -> Result<TcpStream> {
    connect_to_any(&address::resolve(&target.host).await?, target.port).await
}

/// Tries the addresses side by side, each a little later than the one before, since a broken route never answers.
pub(crate) async fn connect_to_any(addresses: &[IpAddr], port: u16) -> Result<TcpStream> {
    ensure!(!addresses.is_empty(), "the name has no address");
    let attempts = addresses.iter().zip(0..).map(|(address, place)| {
        Box::pin(async move {
            if place > 0 && !address.is_loopback() {
                sleep(NEXT_ADDRESS * place).await;
            }
            TcpStream::connect(SocketAddr::new(*address, port)).await
        })
    });
    let (stream, _) = timeout(CONNECT, select_ok(attempts)).await.context("the host did not answer")??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

#[cfg(test)]
mod tests {
    use atta_testbed::{Answer, TestAuthority, TlsServer};

    use super::*;

    #[tokio::test]
    async fn a_name_that_resolves_to_loopback_is_never_connected_to() {
        let authority = TestAuthority::default();
        let server = TlsServer::start(&authority, &[], |_| Answer::text(200, ""));
        let upstream = Upstream::new(&Variables::new(), &[authority.file().to_owned()]);
        let get = async |resolver| upstream.builder(resolver).unwrap().build().unwrap().get(server.url()).send().await;
        let error = anyhow::Error::from(get(Resolver::Remote).await.unwrap_err());
        assert!(error.chain().any(|cause| cause.is::<OnlyLocal>()), "{error:?}");
        assert_eq!(server.connections(), 0);
        assert_eq!(get(Resolver::Any).await.unwrap().version(), http::Version::HTTP_2);
    }
}
