//! Reads the certificates that the user trusts, for the proxy's own connections and for commands.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

/// An environment.
pub type Variables = BTreeMap<OsString, OsString>;
type Certificates = Vec<CertificateDer<'static>>;

/// Each of these names a file that replaces a program's own roots.
const BUNDLES: [&str; 5] = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO"];
/// This names a file that Node adds to its own roots.
const NODE: &str = "NODE_EXTRA_CA_CERTS";
/// The name of the file that `SSL_CERT_FILE` names for commands.
pub const BUNDLE: &str = "certificates.pem";
/// Debian's and Red Hat's systems keep the authorities that an administrator has added in these folders.
const ADDED_TO_SYSTEM: [&str; 2] = ["/usr/local/share/ca-certificates", "/etc/pki/ca-trust/source/anchors"];
/// A larger file is a copy of the public roots.
const SMALL_FILE: u64 = 32 << 10;

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that the broker client links")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn named(variables: &Variables, names: &[&str]) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> =
        names.iter().filter_map(|name| variables.get(OsStr::new(name))).map(Into::into).collect();
    files.sort();
    files.dedup();
    files
}

/// Returns the files that the user's variables name.
pub(crate) fn users_files(variables: &Variables) -> Vec<PathBuf> {
    [named(variables, &BUNDLES), named(variables, &[NODE])].concat()
}

/// Reads only certificates, so a private key in the same file never reaches a command.
fn read(files: &[PathBuf], with_system: bool) -> Certificates {
    let load = |path: &PathBuf| match path.is_dir() {
        true => load_certs_from_paths(None, Some(path)).certs,
        false => load_certs_from_paths(Some(path), None).certs,
    };
    let mut all: Certificates = files.iter().flat_map(load).collect();
    if with_system {
        static SYSTEM: LazyLock<Certificates> = LazyLock::new(|| {
            // With `SSL_CERT_FILE`, the library reads only that file, while OpenSSL and Go still read this folder.
            let is_replaced = std::env::var_os("SSL_CERT_FILE").is_some() && std::env::var_os("SSL_CERT_DIR").is_none();
            let folder = is_replaced.then_some(Path::new("/etc/ssl/certs"));
            [load_native_certs().certs, load_certs_from_paths(None, folder).certs].concat()
        });
        all.extend(SYSTEM.iter().map(|certificate| CertificateDer::from(certificate.as_ref())));
    }
    let mut seen = HashSet::new();
    all.retain(|certificate| seen.insert(certificate.clone()));
    all
}

fn pem(certificates: &Certificates) -> String {
    let block = |certificate: &CertificateDer| {
        let lines: Vec<String> = certificate.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
    };
    certificates.iter().map(block).collect()
}

/// Writes the files with which commands trust `authority`, and returns the variables that name them.
///
/// Some programs take long to read all public roots. They need those only for a host that is tunnelled, so without
/// `tunnels` the files hold only the user's own few authorities beside atta's.
pub fn trust_variables(authority: &str, folder: &Path, users: &Variables, tunnels: bool) -> Result<Variables> {
    let (bundle, extra) = (folder.join(BUNDLE), folder.join("extra-certificates.pem"));
    let is_small = |file: &PathBuf| file.metadata().is_ok_and(|about| about.is_file() && about.len() <= SMALL_FILE);
    let write = |path: &Path, mut files: Vec<PathBuf>, with_system| {
        files.retain(|file| tunnels || is_small(file));
        std::fs::write(path, authority.to_owned() + &pem(&read(&files, with_system)))
    };
    let added = ADDED_TO_SYSTEM.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
    write(&bundle, users_files(users).into_iter().chain(added).collect(), tunnels)?;
    write(&extra, named(users, &[NODE]), false)?;
    let bundles = BUNDLES.iter().map(|name| (name.into(), bundle.clone().into()));
    Ok(bundles.chain([(NODE.into(), extra.into())]).collect())
}

/// Returns client settings that trust the system's roots and `files`.
pub(crate) fn client_config(files: &[PathBuf], accepts_any: bool) -> Result<ClientConfig> {
    let (trusted, mut roots) = (read(files, true), RootCertStore::empty());
    roots.add_parsable_certificates(trusted.iter().cloned());
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    // A machine without roots can still use plain HTTP.
    let builder = match roots.is_empty() {
        true => builder.with_root_certificates(roots),
        false => {
            let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { usual, trusted, accepts_any }))
        }
    };
    Ok(builder.with_no_client_auth())
}

/// Also accepts a server whose own certificate is a trusted root, as OpenSSL does. `openssl req -x509` makes those.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    trusted: Certificates,
    /// The user has told the package manager not to verify this host.
    accepts_any: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.usual.verify_server_cert(own, chain, name, ocsp, now) {
            Err(_) if self.accepts_any => Ok(ServerCertVerified::assertion()),
            // The dates are checked first, and have errors of their own.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.trusted.iter().any(|root| root.as_ref() == own.as_ref()) =>
            {
                verify_server_name(&own.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, own, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, own, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
