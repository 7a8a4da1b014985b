//! A private certificate authority, a web server that uses it, and a corporate proxy.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::background::{Answer, Asked, Background, respond};

pub struct TestAuthority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    file: PathBuf,
    _folder: TempDir,
}

impl Default for TestAuthority {
    fn default() -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "a test's authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("authority.pem");
        std::fs::write(&file, issuer.pem()).unwrap();
        Self { issuer, file, _folder: folder }
    }
}

impl TestAuthority {
    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    /// Gives a file with the authority's certificate, as `SSL_CERT_FILE` needs one.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Gives the settings of a server with these names, and with `localhost` and `127.0.0.1`.
    #[allow(deprecated, reason = "ring is the provider that the program links")]
    pub fn server_config(&self, names: &[&str]) -> Arc<ServerConfig> {
        let names = names.iter().chain(&["localhost", "127.0.0.1"]).map(|name| (*name).to_owned());
        let (mut params, key) = (CertificateParams::new(Vec::from_iter(names)).unwrap(), KeyPair::generate().unwrap());
        params.use_authority_key_identifier_extension = true;
        let chain = vec![params.signed_by(&key, &self.issuer).unwrap().der().clone()];
        let mut config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())
            .unwrap();
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Arc::new(config)
    }
}

/// Runs `serve` for each connection to a free loopback port, and gives the port.
fn listen<F: Future<Output = Option<()>> + Send + 'static>(
    background: &Background,
    serve: impl Fn(TcpStream) -> F + Send + 'static,
) -> u16 {
    background.run(async move {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let _ = stream.set_nodelay(true);
                tokio::spawn(serve(stream));
            }
        });
        port
    })
}

/// Serves a function on a loopback port, over HTTP/1.1 and HTTP/2. A client that does not start TLS gets plain HTTP.
pub struct TlsServer {
    pub port: u16,
    asked: Arc<Mutex<Vec<Asked>>>,
    connections: Arc<AtomicUsize>,
    _background: Background,
}

impl TlsServer {
    pub fn start(
        authority: &TestAuthority,
        names: &[&str],
        answer: impl Fn(Asked) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let (background, acceptor) = (Background::new(), TlsAcceptor::from(authority.server_config(names)));
        let (asked, connections) = (Arc::<Mutex<Vec<Asked>>>::default(), Arc::<AtomicUsize>::default());
        let (log, count) = (asked.clone(), connections.clone());
        let answer = Arc::new(move |asked: Asked| {
            log.lock().unwrap().push(asked.clone());
            answer(asked)
        });
        let port = listen(&background, move |stream| {
            count.fetch_add(1, Ordering::SeqCst);
            let (acceptor, answer) = (acceptor.clone(), answer.clone());
            let service = hyper::service::service_fn(move |request: hyper::Request<hyper::body::Incoming>| {
                let response = respond(answer.clone(), request.map(axum::body::Body::new));
                async { Ok::<_, std::convert::Infallible>(response.await) }
            });
            async move {
                let (mut first, server) = ([0], auto::Builder::new(TokioExecutor::new()));
                stream.peek(&mut first).await.ok()?;
                if first != [0x16] {
                    return server.serve_connection(TokioIo::new(stream), service).await.ok();
                }
                let tls = acceptor.accept(stream).await.ok()?;
                server.serve_connection(TokioIo::new(tls), service).await.ok()
            }
        });
        Self { port, asked, connections, _background: background }
    }

    pub fn url(&self) -> String {
        format!("https://localhost:{}", self.port)
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

/// A proxy that needs a login. It leads each of its names to a loopback port, and connects to nothing else.
pub struct CorporateProxy {
    port: u16,
    asked: Arc<Mutex<Vec<String>>>,
    _background: Background,
}

impl CorporateProxy {
    pub const PASSWORD: &str = "corporate-password";

    pub fn start(routes: &[(&str, u16)]) -> Self {
        let routes: Arc<HashMap<String, u16>> =
            Arc::new(routes.iter().map(|(name, port)| ((*name).into(), *port)).collect());
        let (background, asked) = (Background::new(), Arc::<Mutex<Vec<String>>>::default());
        let log = asked.clone();
        let port = listen(&background, move |stream| relay(BufReader::new(stream), routes.clone(), log.clone()));
        Self { port, asked, _background: background }
    }

    /// Gives the value for `HTTPS_PROXY`.
    pub fn url(&self) -> String {
        format!("http://staff:{}@127.0.0.1:{}", Self::PASSWORD, self.port)
    }

    /// Gives the host that each connection asked for.
    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }
}

async fn relay(
    mut near: BufReader<TcpStream>,
    routes: Arc<HashMap<String, u16>>,
    log: Arc<Mutex<Vec<String>>>,
) -> Option<()> {
    let mut head = String::new();
    while near.read_line(&mut head).await.ok()? > 2 {}
    let host = head.split(' ').nth(1)?.trim_start_matches("http://").split([':', '/']).next()?;
    log.lock().unwrap().push(host.to_owned());
    let login = BASE64_STANDARD.encode(format!("staff:{}", CorporateProxy::PASSWORD));
    let port = match routes.get(host) {
        _ if !head.contains(&login) => {
            return near.write_all(b"HTTP/1.1 407 Login\r\ncontent-length: 0\r\n\r\n").await.ok();
        }
        None => return near.write_all(b"HTTP/1.1 502 Unknown\r\ncontent-length: 0\r\n\r\n").await.ok(),
        Some(port) => *port,
    };
    let mut far = TcpStream::connect(("127.0.0.1", port)).await.ok()?;
    far.set_nodelay(true).ok()?;
    if head.starts_with("CONNECT ") {
        near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.ok()?;
    } else {
        // Only a connection's first request is read, so each request needs a connection of its own.
        let kept: String = head.split_inclusive('\n').filter(|line| !line.contains(&login)).collect();
        far.write_all(kept.replacen("\r\n", "\r\nconnection: close\r\n", 1).as_bytes()).await.ok()?;
    }
    tokio::io::copy_bidirectional(&mut near, &mut far).await.ok().map(drop)
}
