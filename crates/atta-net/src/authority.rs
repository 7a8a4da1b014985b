//! The certificate authority with which the proxy ends TLS. Its key exists only in the worker's memory.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use atta_text::host::{Host, address_of, is_loopback};
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};

use crate::certificates::provider;

const CACHED_HOSTS: usize = 256;
const DAY: std::time::Duration = std::time::Duration::from_secs(24 * 3600);

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    servers: Mutex<HashMap<(Host, u64), Arc<ServerConfig>>>,
}

impl Authority {
    /// Returns this process's authority, and creates it on the first call.
    pub fn shared() -> Result<&'static Self> {
        static SHARED: LazyLock<Result<Authority>> = LazyLock::new(Authority::new);
        SHARED.as_ref().map_err(|error| anyhow!("the proxy's certificate authority could not be made: {error}"))
    }

    fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        // With a name of its own, an earlier worker's authority in a saved set-up is never taken for this one.
        let id = getrandom::u32().map_err(|error| anyhow!("{error}"))?;
        params.distinguished_name.push(DnType::CommonName, format!("atta proxy {id:08x}"));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self { issuer: CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, servers: Mutex::default() })
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub fn der(&self) -> &CertificateDer<'static> {
        self.issuer.der()
    }

    /// Returns the settings with which the proxy answers as `host`, over HTTP/2 or HTTP/1.1.
    pub fn server_config(&self, host: &Host) -> Result<Arc<ServerConfig>> {
        let now = std::time::UNIX_EPOCH.elapsed()?;
        let key = (host.clone(), now.as_secs() / DAY.as_secs());
        if let Some(known) = self.servers.lock().get(&key) {
            return Ok(known.clone());
        }
        let mut names = vec![address_of(host).map_or_else(|| host.to_string(), |address| address.to_string())];
        // Behind a proxy, npm checks the certificate of any address against the name `localhost`.
        if is_loopback(host) || address_of(host).is_some() {
            names.extend(["localhost", "127.0.0.1", "::1"].map(str::to_owned));
        }
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, "a host behind atta's proxy");
        // macOS refuses a long life, and Python's strict mode needs the key identifier.
        let today = rcgen::date_time_ymd(1970, 1, 1) + now;
        (params.not_before, params.not_after) = (today - DAY, today + 90 * DAY);
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let own_key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&own_key, &self.issuer)?.der().clone()];
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(own_key.serialize_der()).into())?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let mut servers = self.servers.lock();
        if servers.len() >= CACHED_HOSTS {
            servers.clear();
        }
        Ok(servers.entry(key).or_insert(Arc::new(config)).clone())
    }
}
