//! Reads and writes socket addresses, and says which of them belong to this machine.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use rustix::io::{Errno, Result};

use crate::calls::Call;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Address {
    /// A `connect` to this address disconnects the socket.
    Unspecified,
    /// An IPv4 address is never in its IPv6 form. There is no scope, because a scope would choose another device.
    Ip(SocketAddr),
    /// These are the bytes of `sun_path`. An abstract name starts with a zero.
    Unix(Vec<u8>),
    Netlink,
}

impl Address {
    pub fn read(call: &Call, pointer: u64, length: u64) -> Result<Self> {
        let length = length as u32 as usize;
        if length > size_of::<libc::sockaddr_storage>() {
            Err(Errno::INVAL)
        } else {
            Self::parse(&call.read(pointer, length)?)
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
        let ip = |ip: IpAddr| Self::Ip((ip.to_canonical(), u16::from_be_bytes([rest[0], rest[1]])).into());
        match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_UNSPEC => Ok(Self::Unspecified),
            libc::AF_INET => Ok(ip(field::<4>(bytes, 4)?.into())),
            libc::AF_INET6 => Ok(ip(field::<16>(bytes, 8)?.into())),
            libc::AF_UNIX => Ok(Self::Unix(rest.to_vec())),
            libc::AF_NETLINK => Ok(Self::Netlink),
            _ => Err(Errno::AFNOSUPPORT),
        }
    }

    pub fn ip(self) -> Result<SocketAddr> {
        match self {
            Self::Ip(address) => Ok(address),
            Self::Unspecified | Self::Unix(_) | Self::Netlink => Err(Errno::AFNOSUPPORT),
        }
    }

    pub fn unix(self) -> Result<Vec<u8>> {
        match self {
            Self::Unix(name) if !name.is_empty() => Ok(name),
            Self::Unix(_) | Self::Unspecified | Self::Ip(_) | Self::Netlink => Err(Errno::INVAL),
        }
    }
}

/// Returns a field of one of the kernel's structures.
pub(super) fn field<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N]> {
    bytes.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or(Errno::INVAL)
}

pub(super) fn encode(address: SocketAddr) -> Vec<u8> {
    let (family, rest) = match address.ip() {
        IpAddr::V4(ip) => (libc::AF_INET, [&ip.octets()[..], &[0; 8]].concat()),
        IpAddr::V6(ip) => (libc::AF_INET6, [&[0; 4][..], &ip.octets(), &[0; 4]].concat()),
    };
    [&(family as u16).to_ne_bytes()[..], &address.port().to_be_bytes(), &rest].concat()
}

/// Returns the form of an address that a socket of this family takes.
pub(super) fn in_family(address: SocketAddr, is_v6: bool) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(ip) if is_v6 => (ip.to_ipv6_mapped(), address.port()).into(),
        _ => address,
    }
}

/// Returns the address at which a socket on the loopback device reaches this one, if it belongs to this machine.
pub(super) fn on_this_machine(address: SocketAddr) -> Option<SocketAddr> {
    let ip = match address.ip() {
        ip if ip.is_loopback() => ip,
        ip if ip.is_multicast() || ip == Ipv4Addr::BROADCAST => return None,
        IpAddr::V4(ip) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
        // Only an address of this machine can be bound.
        ip if UdpSocket::bind((ip, 0)).is_err() && !is_own_link_local(ip) => return None,
        // IPv6 has no route to the machine's other addresses over the loopback device.
        IpAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    Some((ip, address.port()).into())
}

/// A link-local address cannot be bound without its scope, so it is looked up.
fn is_own_link_local(ip: IpAddr) -> bool {
    let is_listed = |ip: Ipv6Addr| {
        std::fs::read_to_string("/proc/net/if_inet6").is_ok_and(|own| own.contains(&format!("{:032x} ", ip.to_bits())))
    };
    matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local() && is_listed(ip))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_has_one_form() {
        let read = |text: &str| Address::parse(&encode(text.parse().unwrap())).and_then(Address::ip).unwrap();
        assert_eq!(read("[::ffff:169.254.169.254]:80"), read("169.254.169.254:80"));
        assert_eq!(read("[fe80::1%2]:22").to_string(), "[fe80::1]:22");
        assert_eq!(Address::parse(&encode(read("[::1]:1"))[..20]), Err(Errno::INVAL));
        assert_eq!(Address::parse(&[2]), Err(Errno::INVAL));
    }

    #[test]
    fn only_addresses_of_this_machine_are_local() {
        let local = |text: &str| on_this_machine(text.parse().unwrap()).map(|address| address.to_string());
        assert_eq!(local("0.0.0.0:80").unwrap(), "127.0.0.1:80");
        assert_eq!(local("127.9.9.9:80").unwrap(), "127.9.9.9:80");
        assert_eq!(["224.0.0.251:5353", "255.255.255.255:67", "[ff02::fb]:5353"].map(local), [None, None, None]);
    }
}
