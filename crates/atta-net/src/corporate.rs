//! Reads the user's `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, and replaces them for commands.

use std::ffi::OsStr;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use atta_text::host::{Endpoint, is_loopback};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::{ClientBuilder, NoProxy, Proxy};
use url::Url;

use crate::certificates::Variables;

/// A proxy on another machine cannot reach these.
const LOOPBACK: &str = "localhost,127.0.0.0/8,0.0.0.0,::1";

/// Returns the variables that lead a command to atta's proxy at `address`. They replace the user's own, which may
/// contain a login.
pub fn proxy_variables(address: SocketAddr, users: &Variables) -> Variables {
    let (url, mut variables) = (format!("http://{address}"), Variables::new());
    let mut set = |name: &str, value: &str| {
        variables.extend([name.to_owned(), name.to_lowercase()].map(|name| (name.into(), value.into())));
    };
    set("HTTP_PROXY", &url);
    set("HTTPS_PROXY", &url);
    set("NO_PROXY", "localhost,127.0.0.1,::1,0.0.0.0");
    for name in ["ALL_PROXY", "FTP_PROXY", "GRPC_PROXY"] {
        if users.keys().any(|own| own.eq_ignore_ascii_case(name)) {
            set(name, &url);
        }
    }
    // Node's own `fetch` ignores the variables without this.
    variables.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    variables
}

pub(crate) struct Corporate {
    http: Option<Url>,
    https: Option<Url>,
    exceptions: String,
    matcher: Matcher,
}

impl Corporate {
    pub fn new(variables: &Variables) -> Result<Self> {
        let get = |name: &str| {
            let value =
                |name: &str| Some(variables.get(OsStr::new(name))?.to_str()?.trim()).filter(|text| !text.is_empty());
            value(&name.to_lowercase()).or(value(name))
        };
        let listed = get("NO_PROXY").unwrap_or_default().split([',', ' ']).filter(|entry| !entry.is_empty());
        let proxy = |name: &str| {
            let Some(text) = get(name).filter(|_| !listed.clone().any(|entry| entry == "*")) else { return Ok(None) };
            let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") });
            // The error leaves out the value, which may contain a login.
            let url = url.ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            url.map(Some).with_context(|| format!("{name} is not the address of an HTTP or HTTPS proxy"))
        };
        let (http, https) = (proxy("HTTP_PROXY")?, proxy("HTTPS_PROXY")?);
        let exceptions = listed.clone().map(exception).chain([LOOPBACK]).collect::<Vec<_>>().join(",");
        let text = |url: &Option<Url>| url.as_ref().map(Url::to_string).unwrap_or_default();
        let matcher = Matcher::builder().http(text(&http)).https(text(&https)).no(&exceptions).build();
        Ok(Self { http, https, exceptions, matcher })
    }

    /// Returns the proxy that a connection must go through.
    pub fn proxy_for(&self, scheme: &str, target: &Endpoint) -> Option<Intercept> {
        self.matcher.intercept(&format!("{scheme}://{target}").parse().ok()?).filter(|_| !is_loopback(&target.host))
    }

    pub fn apply(&self, mut builder: ClientBuilder) -> Result<ClientBuilder> {
        let proxies = self.http.clone().map(Proxy::http).into_iter().chain(self.https.clone().map(Proxy::https));
        for proxy in proxies {
            builder = builder
                .proxy(proxy.map_err(reqwest::Error::without_url)?.no_proxy(NoProxy::from_string(&self.exceptions)));
        }
        Ok(builder)
    }
}

/// People also write `*.corp.example` and `host:8443`, which the matcher does not know.
fn exception(entry: &str) -> &str {
    let without_port = entry.split_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    without_port.map_or(entry, |(host, _)| host).trim_start_matches('*')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn corporate(variables: &[(&str, &str)]) -> Result<Corporate> {
        Corporate::new(&variables.iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn settings_are_read_as_people_write_them() {
        let exceptions = "*.corp.example, nexus.example:8443 10.0.0.0/8";
        let settings = corporate(&[("https_proxy", " me:p@ss@proxy.example:3128 "), ("NO_PROXY", exceptions)]).unwrap();
        let via = |scheme, target| settings.proxy_for(scheme, &Endpoint::parse(target).unwrap());
        let proxy = via("https", "a.example:443").unwrap();
        assert_eq!(proxy.uri(), "http://proxy.example:3128/");
        assert_eq!(proxy.basic_auth().unwrap(), "Basic bWU6cEBzcw==");
        for direct in ["a.corp.example:443", "nexus.example:8443", "10.1.2.3:443", "localhost:1", "[::1]:1"] {
            assert!(via("https", direct).is_none(), "{direct}");
        }
        assert!(via("http", "a.example:80").is_none());

        let none = corporate(&[("HTTPS_PROXY", "proxy.example"), ("no_proxy", "*")]).unwrap();
        assert!(none.proxy_for("https", &Endpoint::parse("192.0.2.1:443").unwrap()).is_none());
        let error = corporate(&[("HTTPS_PROXY", "socks5://me:hunter2@proxy.example")]).err().unwrap().to_string();
        assert_eq!(error, "HTTPS_PROXY is not the address of an HTTP or HTTPS proxy");
    }
}
