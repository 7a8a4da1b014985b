//! Decides which addresses a download may not come from, and resolves names by that rule.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use atta_text::host::{Host, address_of, is_loopback};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::body::BoxError;

/// The metadata services of Alibaba, Oracle and Azure that are not link-local.
const METADATA_V4: [Ipv4Addr; 3] =
    [Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(192, 0, 0, 192), Ipv4Addr::new(168, 63, 129, 16)];
/// The first 32 bits of the IPv6 metadata services of AWS, Google, Oracle, Akamai and Scaleway.
const METADATA_V6: [[u16; 2]; 5] = [[0xfd00, 0xec2], [0xfd20, 0xce], [0xfd00, 0xc1], [0xfd00, 0xa9fe], [0xfd00, 0x42]];
/// A corporate proxy may resolve these names when this machine cannot.
const METADATA_NAMES: [&str; 4] = ["metadata", "metadata.google.internal", "metadata.goog", "instance-data"];
/// Behind a corporate proxy, the machine's resolver may never answer for an outside name.
pub(crate) const OPTIONAL_LOOKUP: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error("the name has only local addresses")]
pub(crate) struct OnlyLocal;

/// Returns the IPv4 address that a mapped, compatible, NAT64 or 6to4 address stands for.
fn unwrapped(address: IpAddr) -> IpAddr {
    let v4 = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into();
    let IpAddr::V6(v6) = address else { return address };
    match v6.segments() {
        [0, 0, 0, 0, 0, 0, 0, _] => address,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, _, _, _, _, high, low]
        | [0x2002, high, low, ..] => v4(high, low),
        _ => address,
    }
}

fn is_link_local_or_metadata(address: IpAddr) -> bool {
    match unwrapped(address) {
        IpAddr::V4(v4) => v4.is_link_local() || METADATA_V4.contains(&v4),
        IpAddr::V6(v6) => {
            v6.is_unicast_link_local() || METADATA_V6.iter().any(|start| v6.segments().starts_with(start))
        }
    }
}

/// Returns true if the address is loopback, link-local or a cloud's metadata service, in any spelling.
fn is_local(address: IpAddr) -> bool {
    let address = unwrapped(address);
    let is_no_host = matches!(address, IpAddr::V4(v4) if v4.octets()[0] == 0 || v4.is_broadcast());
    is_no_host
        || address.is_loopback()
        || address.is_unspecified()
        || address.is_multicast()
        || is_link_local_or_metadata(address)
}

/// Returns true if the host is local, and no name has to be resolved to know that.
pub(crate) fn is_plainly_local(host: &Host) -> bool {
    is_loopback(host)
        || matches!(host, Host::Domain(name) if METADATA_NAMES.contains(&name.as_str()))
        || address_of(host).is_some_and(is_local)
}

/// Returns a host's addresses. It asks the system's resolver only for a name that is not `localhost` or below it.
pub(crate) async fn resolve(host: &Host) -> io::Result<Vec<IpAddr>> {
    match address_of(host) {
        Some(address) => Ok(vec![address]),
        None if is_loopback(host) => Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]),
        None => Ok(tokio::net::lookup_host((host.to_string(), 0)).await?.map(|address| address.ip()).collect()),
    }
}

pub(crate) async fn resolve_remote(host: &Host) -> Result<Vec<IpAddr>, BoxError> {
    let mut addresses = resolve(host).await?;
    addresses.retain(|address| !is_local(*address));
    if addresses.is_empty() { Err(OnlyLocal.into()) } else { Ok(addresses) }
}

/// A client connects to the very addresses that its resolver has checked, so a name cannot change in between.
#[derive(Clone, Copy)]
pub(crate) enum Resolver {
    Any,
    Remote,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (kind, host) = (*self, Host::Domain(name.as_str().to_owned()));
        Box::pin(async move {
            let addresses = match kind {
                Self::Any => resolve(&host).await?,
                Self::Remote => resolve_remote(&host).await?,
            };
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use atta_text::host::parse_host;

    use super::*;

    #[test]
    fn every_spelling_of_a_local_address_is_local() {
        let local = |text: &str| is_local(address_of(&parse_host(text).unwrap()).unwrap());
        let locals = "127.0.0.1 127.9.9.9 2130706433 0x7f.1 0177.0.0.1 0.0.0.0 0 0.1.2.3 :: ::1 ::ffff:127.0.0.1 \
            ::127.0.0.1 ::ffff:0:7f00:1 64:ff9b::7f00:1 2002:7f00:1:: 169.254.169.254 169.254.170.2 0xa9fea9fe \
            ::ffff:a9fe:a9fe 64:ff9b::a9fe:a9fe fe80::1 100.100.100.200 192.0.0.192 168.63.129.16 fd00:ec2::254 \
            fd00:ec2::23 fd20:ce::254 224.0.0.251 ff02::1 255.255.255.255";
        locals.split_whitespace().for_each(|text| assert!(local(text), "{text}"));
        for text in "192.0.2.8 10.1.2.3 100.64.0.1 2001:db8::8 fd12::1 64:ff9b::c000:208".split(' ') {
            assert!(!local(text), "{text}");
        }
    }

    #[tokio::test]
    async fn local_names_are_local() {
        for name in ["localhost", "LOCALHOST.", "app.localhost", "metadata.google.internal"] {
            assert!(is_plainly_local(&parse_host(name).unwrap()), "{name}");
        }
        assert!(!is_plainly_local(&parse_host("localhost.example").unwrap()));
        assert!(resolve_remote(&parse_host("localhost").unwrap()).await.unwrap_err().is::<OnlyLocal>());
    }
}
