//! Signs requests to Bedrock and Vertex, with the credentials that the cloud's own SDK would find.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use atta_net::Upstream;
use bytes::Bytes;
use http::HeaderMap;
use reqsign::{Context, HttpSend, Signer, StaticEnv, aws, google};
use sha2::{Digest, Sha256};
use url::{Host, Url};

#[derive(Clone)]
pub enum Cloud {
    Aws(Signer<aws::Credential>),
    Google(Signer<google::Credential>),
}

/// Requests for credentials use the company's proxy and certificates too.
struct Sender(Arc<Upstream>);

static DIRECT: LazyLock<Upstream> = LazyLock::new(|| Upstream::new(&Default::default(), &[]));

/// A corporate proxy cannot reach the service that gives a machine its credentials.
fn is_on_this_machine(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_link_local(),
        Some(Host::Ipv6(address)) => address.segments()[..2] == [0xfd00, 0xec2],
        Some(Host::Domain(name)) => name == "metadata.google.internal",
        None => false,
    }
}

impl std::fmt::Debug for Sender {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Sender")
    }
}

impl HttpSend for Sender {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign::Result<http::Response<Bytes>> {
        let send = async {
            let mut request = reqwest::Request::try_from(request)?;
            *request.timeout_mut() = Some(std::time::Duration::from_secs(20));
            let upstream = if is_on_this_machine(request.url()) { &*DIRECT } else { &*self.0 };
            let reply = upstream.client()?.execute(request).await.map_err(reqwest::Error::without_url)?;
            let mut response = http::Response::new(Bytes::new());
            (*response.status_mut(), *response.headers_mut()) = (reply.status(), reply.headers().clone());
            *response.body_mut() = reply.bytes().await?;
            anyhow::Ok(response)
        };
        send.await.map_err(|error| reqsign::Error::unexpected(format!("{error:#}")))
    }
}

fn context(variables: HashMap<String, String>, upstream: Arc<Upstream>) -> Context {
    let home_dir = variables.get("HOME").map(PathBuf::from);
    Context::new()
        .with_command_execute(reqsign_command_execute_tokio::TokioCommandExecute)
        .with_file_read(reqsign_file_read_tokio::TokioFileRead)
        .with_sleep(reqsign::TokioSleep)
        .with_crypto(reqsign::RustCryptoProvider::new())
        .with_env(StaticEnv { home_dir, envs: variables })
        .with_http_send(Sender(upstream))
}

impl Cloud {
    pub fn aws(variables: HashMap<String, String>, service: &str, region: &str, upstream: Arc<Upstream>) -> Self {
        // Every service but S3 escapes the path a second time, which matters for the colon in a model's name.
        let signer =
            aws::RequestSigner::new(service, region).with_percent_encoding_mode(aws::PercentEncodingMode::Double);
        Self::Aws(Signer::new(context(variables, upstream), aws::DefaultCredentialProvider::new(), signer))
    }

    pub fn google(variables: HashMap<String, String>, upstream: Arc<Upstream>) -> Self {
        let signer =
            google::RequestSigner::new("aiplatform").with_scope("https://www.googleapis.com/auth/cloud-platform");
        Self::Google(Signer::new(context(variables, upstream), google::DefaultCredentialProvider::new(), signer))
    }

    /// Returns the headers that prove who sends this request.
    pub(crate) async fn sign(&self, method: &http::Method, url: &Url, body: &[u8]) -> Result<HeaderMap> {
        let (mut head, ()) = http::Request::builder().method(method).uri(url.as_str()).body(())?.into_parts();
        match self {
            Self::Aws(signer) => {
                head.headers.insert("x-amz-content-sha256", hex::encode(Sha256::digest(body)).parse()?);
                signer.sign(&mut head, None).await?;
            }
            Self::Google(signer) => signer.sign(&mut head, None).await?,
        }
        // The client writes the same value itself, and HTTP/2 must not have it twice.
        head.headers.remove(http::header::HOST);
        Ok(head.headers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_machines_own_credential_service_skips_the_corporate_proxy() {
        let skips = |host: &str| is_on_this_machine(&format!("http://{host}/").parse().unwrap());
        assert!(["169.254.170.2", "[fd00:ec2::23]", "metadata.google.internal"].into_iter().all(skips));
        assert!(!["sts.amazonaws.com", "192.0.2.1", "[2001:db8::1]"].into_iter().any(skips));
    }
}
