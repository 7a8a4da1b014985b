//! Points the tools at the proxy that ignore `HTTPS_PROXY` or `SSL_CERT_FILE`, or prefer a setting to them.

use std::io;
use std::net::SocketAddr;
use std::path::Path;

use atta_sandbox::env::Env;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::managers::Manager;
use crate::packages::Packages;
use crate::ways::PROXY_KEYS;

const PROXY_VARIABLES: &str = "YARN_HTTP_PROXY YARN_HTTPS_PROXY CARGO_HTTP_PROXY";
const BUNDLE_VARIABLES: &str = "npm_config_cafile CARGO_HTTP_CAINFO CONDA_SSL_VERIFY DENO_CERT HEX_CACERTS_PATH";

/// A setting in a file would win over the general variables. If one of these keys is set, the variables win over it.
/// Yarn fails on a variable that its version does not know.
const PROXY_OVERRIDES: &[(Manager, &str, &str)] =
    &[(Manager::Npm, PROXY_KEYS, "npm_config_proxy npm_config_https_proxy"), (Manager::Pip, PROXY_KEYS, "PIP_PROXY")];
const BUNDLE_OVERRIDES: &[(Manager, &str, &str)] = &[
    (Manager::Yarn, "HTTPSCAFILEPATH", "YARN_HTTPS_CA_FILE_PATH"),
    (Manager::Yarn, "CAFILEPATH", "YARN_CA_FILE_PATH"),
    (Manager::Bundler, "SSL_CA_CERT", "BUNDLE_SSL_CA_CERT"),
];

/// Maven 3.9 and 4 read the JVM's proxy only with these. Older versions always do.
const MAVEN_OPTIONS: &str =
    "-Daether.connector.http.useSystemProperties=true -Daether.transport.apache.useSystemProperties=true";

impl Packages {
    /// Returns the variables with which all tools use `proxy` and trust the certificates in the PEM file `bundle`.
    /// It writes a trust store for Java beside that file.
    pub fn tool_variables(&self, proxy: SocketAddr, bundle: &Path) -> io::Result<Env> {
        let names = |always: &'static str, overrides: &[(Manager, &str, &'static str)]| {
            let needed = overrides.iter().filter(|(manager, keys, _)| self.settings(*manager).get("", keys).is_some());
            Vec::from_iter(needed.map(|(_, _, names)| *names).chain([always]).flat_map(str::split_whitespace))
        };
        let (address, mut env) = (format!("http://{proxy}"), Env::new());
        env.extend(names(PROXY_VARIABLES, PROXY_OVERRIDES).into_iter().map(|name| (name.into(), (&address).into())));
        env.extend(names(BUNDLE_VARIABLES, BUNDLE_OVERRIDES).into_iter().map(|name| (name.into(), bundle.into())));
        // The user's exceptions are for the user's proxy. A host among them could not be reached at all.
        let exceptions = self.settings(Manager::Npm).get("", "NOPROXY NO_PROXY");
        env.extend(exceptions.map(|_| ("npm_config_noproxy".into(), "localhost,127.0.0.1,::1".into())));

        let store = bundle.with_extension("jks");
        std::fs::write(&store, trust_store(&std::fs::read_to_string(bundle)?))?;
        let (host, port) = (proxy.ip(), proxy.port());
        let proxies = ["http", "https"].map(|own| format!("-D{own}.proxyHost={host} -D{own}.proxyPort={port}"));
        let java = format!(
            r#"{} -Dhttp.nonProxyHosts=localhost|127.*|[::1] -Djavax.net.ssl.trustStore="{}" {MAVEN_OPTIONS}"#,
            proxies.join(" "),
            store.display()
        );
        env.insert("JAVA_TOOL_OPTIONS".into(), java.into());
        Ok(env)
    }
}

/// Returns the certificates as a JKS file with Java's usual password. Every JVM reads this format, and `keytool` would
/// take a second to write it.
fn trust_store(pem: &str) -> Vec<u8> {
    const MAGIC_AND_VERSION: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
    const TRUSTED_CERTIFICATE: u32 = 2;
    let blocks = pem.split("-----BEGIN CERTIFICATE-----").skip(1).filter_map(|block| block.split('-').next());
    let certificates: Vec<Vec<u8>> =
        blocks.filter_map(|block| STANDARD.decode(block.split_whitespace().collect::<String>()).ok()).collect();
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [&MAGIC_AND_VERSION[..], &(certificates.len() as u32).to_be_bytes()].concat();
    for (index, certificate) in certificates.iter().enumerate() {
        let (alias, date, length) = (text(&format!("root-{index}")), [0; 8], (certificate.len() as u32).to_be_bytes());
        store.extend(
            [&TRUSTED_CERTIFICATE.to_be_bytes()[..], &alias, &date, &text("X.509"), &length, certificate].concat(),
        );
    }
    let password: Vec<u8> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let signed = [&password[..], b"Mighty Aphrodite", &store].concat();
    store.extend(ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, &signed).as_ref());
    store
}
