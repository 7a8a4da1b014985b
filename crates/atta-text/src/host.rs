//! Hosts in one spelling each, and the list `[sandbox] hosts`.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use serde::Deserialize;
pub use url::Host;
use url::Url;

use crate::english;

const LONGEST_NAME: usize = 253;

/// Reads a name or an address in any spelling, such as `Example.COM.`, `0x7f.1` or `::ffff:127.0.0.1`.
pub fn parse_host(text: &str) -> Option<Host> {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    match text.parse().map(Host::Ipv6).or_else(|_| Host::parse(text.strip_suffix('.').unwrap_or(text))).ok()? {
        Host::Domain(name) => {
            (name.len() <= LONGEST_NAME && name.split('.').all(is_label)).then_some(Host::Domain(name))
        }
        Host::Ipv4(address) => Some(Host::Ipv4(address)),
        Host::Ipv6(address) => Some(host_at(address.into())),
    }
}

pub fn host_at(address: IpAddr) -> Host {
    match address.to_canonical() {
        IpAddr::V4(address) => Host::Ipv4(address),
        IpAddr::V6(address) => Host::Ipv6(address),
    }
}

/// Returns `None` for a name.
pub fn address_of(host: &Host) -> Option<IpAddr> {
    match host {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some((*address).into()),
        Host::Ipv6(address) => Some((*address).into()),
    }
}

/// Returns true if the host always means this machine's loopback interface.
pub fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
        address => address_of(address).is_some_and(|address| address.is_loopback() || address.is_unspecified()),
    }
}

/// `localhost`, `127.0.0.1` and `::1` count as one host, because programs use them for each other.
pub fn is_same_host(one: &Host, other: &Host) -> bool {
    let is_localhost = |host: &Host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.octets() == [127, 0, 0, 1],
        Host::Ipv6(address) => address.is_loopback(),
    };
    one == other || is_localhost(one) && is_localhost(other)
}

/// A host and a port.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl Endpoint {
    /// Reads `host:port`.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        Some(Self { host: parse_host(host)?, port: port.parse().ok()? })
    }

    pub fn of(url: &Url) -> Option<Self> {
        Some(Self { host: parse_host(url.host_str()?)?, port: url.port_or_known_default()? })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.port == other.port && is_same_host(&self.host, &other.host)
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Self { host: host_at(address.ip()), port: address.port() }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// One entry of `hosts`. An entry without a port opens every port.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum HostPattern {
    Everything,
    Exact {
        host: Host,
        port: Option<u16>,
    },
    /// Every name below `domain`, at any depth, but not `domain` itself.
    Below {
        domain: String,
        port: Option<u16>,
    },
}

impl HostPattern {
    pub fn names(&self, host: &Host) -> bool {
        match (self, host) {
            (Self::Everything, _) => true,
            (Self::Exact { host: own, .. }, _) => is_same_host(own, host),
            (Self::Below { domain, .. }, Host::Domain(name)) => {
                name.strip_suffix(domain.as_str()).is_some_and(|start| start.ends_with('.'))
            }
            (Self::Below { .. }, Host::Ipv4(_) | Host::Ipv6(_)) => false,
        }
    }

    pub fn port(&self) -> Option<u16> {
        match self {
            Self::Everything => None,
            Self::Exact { port, .. } | Self::Below { port, .. } => *port,
        }
    }

    pub fn opens(&self, endpoint: &Endpoint) -> bool {
        self.names(&endpoint.host) && self.port().is_none_or(|port| port == endpoint.port)
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        let text = typed.trim();
        if text == "*" {
            return Ok(Self::Everything);
        }
        if text.contains('@') {
            // The entry is not repeated, since it may contain a password.
            return Err(english!("hosts.login"));
        }
        let wrong = |why: String| english!("hosts.wrong", text, why);
        let without_scheme = text.split_once("://").map_or(text, |(_, rest)| rest);
        let (authority, path) = without_scheme.split_once(['/', '?', '#']).unwrap_or((without_scheme, ""));
        let (name, port) = match authority.rsplit_once(':') {
            Some((name, port)) if name.ends_with(']') || !name.contains(':') => {
                let port = port.parse().ok().filter(|port| *port != 0);
                (name, Some(port.ok_or_else(|| wrong(english!("hosts.port")))?))
            }
            _ => (authority, None),
        };
        let below = name.strip_prefix("*.");
        if below.unwrap_or(name).contains('*') || name.starts_with('.') {
            return Err(wrong(english!("hosts.wildcard")));
        }
        let no_host = || wrong(english!("hosts.forms"));
        let host = parse_host(below.unwrap_or(name)).ok_or_else(no_host)?;
        match (host, below) {
            (Host::Ipv4(_) | Host::Ipv6(_), _) if path.parse::<u8>().is_ok() => Err(wrong(english!("hosts.range"))),
            _ if !path.is_empty() => Err(wrong(english!("hosts.path", authority))),
            // `5432` and `10.1` are addresses too, but nobody means that.
            (Host::Ipv4(_), _) if !name.contains(':') && name.trim_end_matches('.').split('.').count() != 4 => {
                Err(no_host())
            }
            (Host::Domain(domain), Some(_)) => Ok(Self::Below { domain, port }),
            (Host::Ipv4(_) | Host::Ipv6(_), Some(_)) => Err(no_host()),
            (host, None) => Ok(Self::Exact { host, port }),
        }
    }
}

/// The hosts that are opened fully.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Hosts(Vec<HostPattern>);

impl Hosts {
    pub fn parse<'a>(entries: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        entries.into_iter().map(|entry| entry.to_owned().try_into()).collect::<Result<_, _>>().map(Self)
    }

    pub fn patterns(&self) -> &[HostPattern] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn opens_everything(&self) -> bool {
        self.0.contains(&HostPattern::Everything)
    }

    /// Returns true if some port of the host is open.
    pub fn names(&self, host: &Host) -> bool {
        self.0.iter().any(|pattern| pattern.names(host))
    }

    pub fn opens(&self, endpoint: &Endpoint) -> bool {
        self.0.iter().any(|pattern| pattern.opens(endpoint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_opens_its_host_in_every_spelling_and_nothing_else() {
        for (entry, open, closed) in [
            (" API.Example.com. ", "api.example.com:443 API.example.com.:22", "example.com:443 x.api.example.com:443"),
            ("https://api.example.com/", "api.example.com:443", "api.example.com.evil.example:443"),
            ("postgres://db.example:5432", "db.example:5432", "db.example:5433"),
            ("*.corp.example", "a.corp.example:1 a.b.corp.example:2", "corp.example:1 evilcorp.example:1"),
            ("*.corp.example:443", "a.corp.example:443", "a.corp.example:80"),
            ("127.0.0.1:5432", "localhost:5432 [::1]:5432 0x7f.1:5432 [::ffff:7f00:1]:5432", "127.0.0.2:5432 [::1]:1"),
            ("2001:DB8:0::1", "[2001:db8::1]:9", "[2001:db8::2]:9"),
            ("[2001:db8::1]:53", "[2001:db8::1]:53", "[2001:db8::1]:54"),
            ("bücher.example", "xn--bcher-kva.example:443", "bucher.example:443"),
            ("*", "a.example:1 192.0.2.1:2", ""),
        ] {
            let hosts = Hosts::parse([entry]).unwrap();
            let opens = |text: &str| hosts.opens(&Endpoint::parse(text).unwrap());
            assert!(open.split_whitespace().all(opens), "{entry}");
            assert!(!closed.split_whitespace().any(opens), "{entry}");
            assert_eq!(hosts.opens_everything(), entry == "*");
        }
    }

    #[test]
    fn a_bad_entry_says_what_to_write() {
        for (entry, hint) in [
            ("", "one host in each entry"),
            ("a.example, b.example", "one host in each entry"),
            ("5432", "one host in each entry"),
            (":5432", "one host in each entry"),
            ("*.10.0.0.1", "one host in each entry"),
            ("a..example", "one host in each entry"),
            ("api.*.example", "a wildcard is"),
            (".corp.example", "a wildcard is"),
            ("*:443", "a wildcard is"),
            ("a.example:0", "a port is"),
            ("a.example:http", "a port is"),
            ("10.0.0.0/8", "a range of addresses"),
            ("https://a.example:8443/v1", r#"write "a.example:8443""#),
            ("https://me:hunter2@a.example", "contains a login"),
        ] {
            let error = Hosts::parse([entry]).unwrap_err();
            assert!(error.contains(hint) && !error.contains("hunter2"), "{entry}: {error}");
        }
    }
}
