//! What the real servers share: calls to their APIs, and a watcher that ends them.

use std::time::Duration;

use serde_json::Value;

use crate::background::Background;

pub const PATIENCE: Duration = Duration::from_secs(120);
/// The shell becomes the server, and leaves a watcher behind. The watcher kills the server when our end of stdin
/// closes, which happens however the test process ends.
pub const WATCHED: &str = r#"exec 3<&0; (read -r _ <&3; kill -9 $$; rm -rf "$HOME") & exec "$@" </dev/null 3<&-"#;

pub struct Caller {
    http: reqwest::Client,
    background: Background,
}

impl Caller {
    pub fn new() -> Self {
        #[allow(deprecated, reason = "reqwest needs a provider, though nothing here speaks TLS")]
        let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let tls =
            tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(rustls::RootCertStore::empty());
        let http = reqwest::Client::builder().tls_backend_preconfigured(tls.with_no_client_auth());
        let http = http.no_proxy().timeout(PATIENCE).build().unwrap();
        Self { http, background: Background::new() }
    }

    /// An empty user is anonymous.
    pub fn call(&self, method: &str, url: &str, login: (&str, &str), body: Value) -> Result<Value, String> {
        self.send(method, url, login, (!body.is_null()).then(|| ("application/json", body.to_string().into())))
    }

    pub fn send(
        &self,
        method: &str,
        url: &str,
        (user, password): (&str, &str),
        body: Option<(&str, Vec<u8>)>,
    ) -> Result<Value, String> {
        let mut request = self.http.request(method.parse().unwrap(), url);
        if !user.is_empty() {
            request = request.basic_auth(user, Some(password));
        }
        if let Some((kind, bytes)) = body {
            request = request.header("content-type", kind).body(bytes);
        }
        self.background.run(async move {
            let response = request.send().await.map_err(|error| error.to_string())?;
            let (status, text) = (response.status(), response.text().await.unwrap_or_default());
            if status.is_success() {
                Ok(serde_json::from_str(&text).unwrap_or_default())
            } else {
                Err(format!("{status} {text}"))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    #[test]
    fn a_watched_server_does_not_outlive_the_tests() {
        let (home, mut shell) = (tempfile::tempdir().unwrap(), Command::new("sh"));
        shell.args(["-c", super::WATCHED, "sh", "sleep", "600"]).env("HOME", home.path()).stdin(Stdio::piped());
        // Waiting closes stdin, as the end of the test program does.
        assert_eq!(shell.spawn().unwrap().wait().unwrap().signal(), Some(9));
    }
}
