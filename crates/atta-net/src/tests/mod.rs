//! Real clients use a real proxy. Every server is on loopback: a mock corporate proxy leads the other hosts there.

mod downloads;
mod git;
mod open;

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use atta_testbed::{Answer, Asked, CorporateProxy, TestAuthority, TlsServer};
use http::HeaderMap;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use url::Url;

use crate::{Authority, Endpoint, Hosts, Memory, Proxy, Reason, Registries, Rules, Upstream, Variables};

/// These addresses are reserved for documentation. A test uses them because a name would be looked up.
const FILES: &str = "198.51.100.1";
const OTHER: &str = "198.51.100.2";
const REGISTRY: &str = "198.51.100.3";
const LISTED: &str = "198.51.100.4";

#[derive(Default)]
struct Remembered(Mutex<BTreeSet<String>>);

#[async_trait]
impl Memory for Remembered {
    async fn knows(&self, target: &Endpoint) -> anyhow::Result<bool> {
        Ok(self.0.lock().unwrap().contains(&target.to_string()))
    }

    async fn remember(&self, target: &Endpoint) -> anyhow::Result<()> {
        self.0.lock().unwrap().insert(target.to_string());
        Ok(())
    }
}

/// The user has named `REGISTRY` with a token, and one registry on loopback.
struct Named(Endpoint);

#[async_trait::async_trait]
impl Registries for Named {
    fn allows(&self, target: &Endpoint) -> bool {
        target.host.to_string() == REGISTRY || target.is_same(&self.0)
    }

    fn on_loopback(&self) -> Vec<Endpoint> {
        vec![self.0.clone()]
    }

    async fn prepare(&self, url: &mut Url, headers: &mut HeaderMap) {
        if url.host_str() == Some(REGISTRY) {
            headers.insert("authorization", "Bearer the-users".parse().unwrap());
        }
    }
}

struct Site {
    proxy: Proxy,
    /// It answers for all four hosts.
    server: TlsServer,
    loopback_registry: TlsServer,
    /// The step has started this one itself.
    own_server: TlsServer,
    corporate: CorporateProxy,
    authority: TestAuthority,
    remembered: Arc<Remembered>,
    variables: Variables,
    folder: TempDir,
    _runtime: Runtime,
}

fn file(_: Asked) -> Answer {
    Answer::text(200, "content")
}

#[track_caller]
fn until<T>(mut get: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = get() {
            return value;
        }
        assert!(began.elapsed() < Duration::from_secs(30), "it never came true");
        std::thread::yield_now();
    }
}

impl Site {
    fn new(answer: impl Fn(Asked) -> Answer + Send + Sync + 'static) -> Self {
        let (authority, hosts) = (TestAuthority::default(), [FILES, OTHER, REGISTRY, LISTED]);
        let server = TlsServer::start(&authority, &hosts, answer);
        let [loopback_registry, own_server] = [(); 2].map(|()| TlsServer::start(&authority, &[], file));
        let corporate = CorporateProxy::start(&hosts.map(|host| (host, server.port)));
        let users = Variables::from([
            ("HTTPS_PROXY".into(), corporate.url().into()),
            ("http_proxy".into(), corporate.url().into()),
            ("SSL_CERT_FILE".into(), authority.file().into()),
        ]);
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (remembered, own_port) = (Arc::<Remembered>::default(), own_server.port);
        let rules = Rules {
            hosts: Hosts::parse([LISTED]).unwrap(),
            registries: Arc::new(Named(Endpoint::parse(&format!("localhost:{}", loopback_registry.port)).unwrap())),
            memory: remembered.clone(),
            own_ports: Arc::new(move |address| address.port() == own_port && address.is_ipv4()),
            upstream: Arc::new(Upstream::new(&users, &[])),
        };
        let (proxy, folder) = (runtime.block_on(async { Proxy::start(rules) }).unwrap(), tempfile::tempdir().unwrap());
        let pem = Authority::shared().unwrap().pem();
        let mut variables = crate::trust_variables(&pem, folder.path(), &users, false).unwrap();
        variables.extend(crate::proxy_variables(proxy.address(), &users));
        Self {
            proxy,
            server,
            loopback_registry,
            own_server,
            corporate,
            authority,
            remembered,
            variables,
            folder,
            _runtime: runtime,
        }
    }

    /// Gives all that the script prints. `get` is curl, which then also prints the status.
    fn sh(&self, script: &str) -> String {
        let start = r#"exec 2>&1; get() { curl -sS -m 60 -w ' %{http_code}' "$@"; }"#;
        let path = format!("{}:{}", std::env::var("PATH").unwrap(), atta_testbed::tools().join("bin").display());
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{start}; {script}")]).current_dir(&self.folder).env_clear().envs(&self.variables);
        command.env("PATH", path).env("HOME", self.folder.path()).env("GIT_CONFIG_NOSYSTEM", "1");
        String::from_utf8_lossy(&command.output().unwrap().stdout).into_owned()
    }

    fn refused(&self) -> Vec<(String, Reason)> {
        self.proxy.refusals().take().into_iter().map(|(refusal, _)| (refusal.entry(), refusal.reason)).collect()
    }

    /// A whole connection's refusal may be recorded after its client has ended.
    #[track_caller]
    fn refused_soon(&self) -> Vec<(String, Reason)> {
        until(|| Some(self.refused()).filter(|refused| !refused.is_empty()))
    }

    /// Asserts that the script is refused for this reason, that it is told why, and that the host gets nothing.
    #[track_caller]
    fn assert_refused(&self, script: &str, entry: &str, reason: Reason) {
        let (before, said) = (self.server.asked().len(), self.sh(script));
        assert_eq!(self.refused(), [(entry.to_owned(), reason)], "{script:.200}: {said:.2000}");
        assert!(said.contains(&format!(r#"hosts = ["{entry}"]"#)), "{script:.200}: {said:.2000}");
        assert_eq!(self.server.asked().len(), before, "{script:.200}");
    }
}
