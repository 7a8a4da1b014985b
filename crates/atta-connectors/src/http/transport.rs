//! Sends one request and reads its reply, with limits on time and size.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use atta_text::english;
use reqwest::RequestBuilder;
use rustls::{ClientConfig, RootCertStore};
use url::{Host, Url};

use super::Reply;
use crate::{Error, Result};

const LARGEST_BODY: usize = 32 << 20;
const TAIL: usize = 256 << 10;

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that the broker client links")]
static TLS: LazyLock<ClientConfig> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions of TLS")
        .with_root_certificates(roots)
        .with_no_client_auth()
});

pub fn build(base: &Url) -> Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(TLS.clone())
        .user_agent(concat!("atta/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_secs(30))
        .timeout(Duration::from_secs(120));
    // A proxy cannot reach this machine's loopback address.
    let local = match base.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    let builder = if local { builder.no_proxy() } else { builder };
    builder.build().map_err(|error| Error::Refused(english!("connector.no_client", error = cause(error))))
}

/// With `tail`, only the end of a long body is kept. Without it, a long body is an error.
pub async fn exchange(request: RequestBuilder, tail: bool) -> Result<Reply, String> {
    let mut response = request.send().await.map_err(cause)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        body.extend_from_slice(&chunk);
        if tail {
            body.drain(..body.len().saturating_sub(TAIL));
        } else if body.len() > LARGEST_BODY {
            return Err(english!("connector.reply_too_large", mib = LARGEST_BODY >> 20));
        }
    }
    Ok(Reply { status: response.status().as_u16(), headers: response.headers().clone(), body: body.into() })
}

/// Returns the innermost cause, which is the most specific and never contains the URL.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut inner: &dyn std::error::Error = &error;
    while let Some(source) = inner.source() {
        inner = source;
    }
    inner.to_string()
}
