//! Sends one request and reads its reply, with limits on time and size.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use atta_text::english;
use reqwest::{Method, RequestBuilder, retry};
use rustls::{ClientConfig, RootCertStore};
use url::{Host, Url};

use super::Reply;
use crate::{Error, Result};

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
        .retry(repeat_dropped_reads(base))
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

/// A server may close an idle connection just as a request is sent on it. Only a read is safe to send again.
fn repeat_dropped_reads(base: &Url) -> retry::Builder {
    let host = base.host_str().unwrap_or_default().to_owned();
    retry::for_host(host).no_budget().max_retries_per_request(1).classify_fn(|exchange| {
        let mut causes = std::iter::successors(exchange.error(), |error| error.source());
        let is_dropped = causes.any(|error| error.downcast_ref().is_some_and(hyper::Error::is_incomplete_message));
        if is_dropped && exchange.method() == Method::GET { exchange.retryable() } else { exchange.success() }
    })
}

/// With `tail`, only the end of a long body is kept. Without it, a long body is an error.
pub async fn exchange(request: RequestBuilder, tail: bool, most_bytes: usize) -> Result<Reply, String> {
    let mut response = request.send().await.map_err(cause)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        body.extend_from_slice(&chunk);
        if tail {
            body.drain(..body.len().saturating_sub(TAIL));
        } else if body.len() > most_bytes {
            return Err(english!("connector.reply_too_large", mib = most_bytes >> 20));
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

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_read_on_a_dropped_connection_is_sent_again_and_a_write_is_not() {
        for (method, status) in [(Method::GET, Some(204)), (Method::POST, None)] {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let url = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
            std::thread::spawn(move || {
                for (reply, mut stream) in
                    ["", "HTTP/1.1 204 No Content\r\n\r\n"].iter().zip(listener.incoming().flatten())
                {
                    BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                    stream.write_all(reply.as_bytes()).unwrap();
                }
            });
            let reply = exchange(build(&url).unwrap().request(method, url), false, TAIL).await;
            assert_eq!(reply.ok().map(|reply| reply.status), status);
        }
    }
}
