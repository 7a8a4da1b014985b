//! Reads the user's `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`, and replaces them for commands.

use std::ffi::OsStr;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use atta_text::english;
use atta_text::host::{Endpoint, is_loopback};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::{ClientBuilder, NoProxy, Proxy};
use url::Url;

use crate::certificates::Variables;

/// A proxy on another machine cannot reach these.
const LOOPBACK: &str = "localhost,127.0.0.0/8,0.0.0.0,::1";
const SOCKS_PORT: u16 = 1080;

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
            // The error leaves out the value, which may contain a login.
            proxy_at(text).map(Some).with_context(|| english!("proxy.bad_corporate_proxy", name))
        };
        // Desktops fill `ALL_PROXY` with forms that few programs understand, so a bad one is no error.
        let all = proxy("ALL_PROXY").ok().flatten();
        let (http, https) = (proxy("HTTP_PROXY")?.or(all.clone()), proxy("HTTPS_PROXY")?.or(all));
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

fn proxy_at(text: &str) -> Option<Url> {
    let mut url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") }).ok()?;
    if is_socks(url.scheme()) {
        url.set_port(url.port().or(Some(SOCKS_PORT))).ok()?;
    }
    (is_socks(url.scheme()) || ["http", "https"].contains(&url.scheme())).then_some(url)
}

pub(crate) fn is_socks(scheme: &str) -> bool {
    ["socks5", "socks5h"].contains(&scheme)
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
        let error = corporate(&[("HTTPS_PROXY", "ftp://me:hunter2@proxy.example")]).err().unwrap().to_string();
        assert_eq!(error, "HTTPS_PROXY is not the address of an HTTP, HTTPS or SOCKS5 proxy");
    }

    #[test]
    fn all_proxy_serves_the_schemes_that_have_no_proxy_of_their_own() {
        let via = |all, scheme| {
            let settings = corporate(&[("all_proxy", all), ("HTTP_PROXY", "own.example:1")]).unwrap();
            Some(settings.proxy_for(scheme, &Endpoint::parse("a.example:443").unwrap())?.uri().to_string())
        };
        assert_eq!(via("socks5h://all.example", "https").unwrap(), "socks5h://all.example:1080/");
        assert_eq!(via("socks5h://all.example", "http").unwrap(), "http://own.example:1/");
        assert_eq!(via("socks://all.example", "https"), None);
    }
}
