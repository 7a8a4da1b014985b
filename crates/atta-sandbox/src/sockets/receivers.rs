//! Asks the kernel which sockets listen on a port.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::OwnedFd;

use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use super::address::field;
use super::options::LOOPBACK;
use crate::network::Protocol;

// These numbers are from `linux/sock_diag.h`, `linux/inet_diag.h` and `net/tcp_states.h`.
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const SHUTDOWN_ATTRIBUTE: u16 = 8;
const V6_ONLY_ATTRIBUTE: u16 = 11;
const LISTENING: u32 = 10;
const HEADER_BYTES: usize = 16;
const RECORD_BYTES: usize = 72;

/// The addresses on which a socket receives.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Binding {
    pub ip: IpAddr,
    pub is_v6_only: bool,
}

impl Binding {
    pub fn overlaps(self, other: Self) -> bool {
        let covers = |wide: Self, narrow: Self| {
            let takes_family = wide.ip.is_ipv6() == narrow.ip.is_ipv6() || (wide.ip.is_ipv6() && !wide.is_v6_only);
            wide.ip.is_unspecified() && takes_family
        };
        self.ip == other.ip || covers(self, other) || covers(other, self)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Receiver {
    pub binding: Binding,
    pub inode: u64,
    pub cookie: Option<u64>,
}

/// Returns the sockets that could get what is sent to this port over the loopback device.
pub(super) fn on_port(protocol: Protocol, port: u16) -> Result<Vec<Receiver>> {
    from_netlink(protocol, port).or_else(|_| from_proc(protocol, port))
}

fn from_netlink(protocol: Protocol, port: u16) -> Result<Vec<Receiver>> {
    let link = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )?;
    let (number, states) = match protocol {
        Protocol::Tcp => (libc::IPPROTO_TCP, 1 << LISTENING),
        Protocol::Udp => (libc::IPPROTO_UDP, u32::MAX),
    };
    let mut found = Vec::new();
    for family in [libc::AF_INET, libc::AF_INET6] {
        let request = [
            &(RECORD_BYTES as u32).to_ne_bytes()[..],
            &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
            &((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes(),
            &[0; 8],
            &[family as u8, number as u8, 0, 0],
            &states.to_ne_bytes(),
            &port.to_be_bytes(),
            &[0; 46],
        ];
        rustix::net::send(&link, &request.concat(), SendFlags::empty())?;
        read_dump(&link, port, &mut found)?;
    }
    Ok(found)
}

fn read_dump(link: &OwnedFd, port: u16, found: &mut Vec<Receiver>) -> Result<()> {
    let mut buffer = Vec::with_capacity(32 << 10);
    loop {
        buffer.clear();
        rustix::net::recv(link, rustix::buffer::spare_capacity(&mut buffer), RecvFlags::empty())?;
        let mut rest = &buffer[..];
        while !rest.is_empty() {
            let length = u32::from_ne_bytes(field(rest, 0)?) as usize;
            let body = rest.get(HEADER_BYTES..length).ok_or(Errno::INVAL)?;
            if u16::from_ne_bytes(field(rest, 4)?) != SOCK_DIAG_BY_FAMILY {
                // The last message has an error number. It is not zero if the kernel lacks the module.
                return if field(body, 0)? == [0; 4] { Ok(()) } else { Err(Errno::NOENT) };
            }
            found.extend(receiver(body, port)?);
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn receiver(record: &[u8], port: u16) -> Result<Option<Receiver>> {
    let attribute = |wanted: u16| {
        let mut at = RECORD_BYTES;
        while u16::from_ne_bytes(field(record, at + 2).ok()?) != wanted {
            at += usize::from(u16::from_ne_bytes(field(record, at).ok()?)).max(1).next_multiple_of(4);
        }
        record.get(at + 4).copied()
    };
    let ip = match i32::from(field::<1>(record, 0)?[0]) {
        libc::AF_INET => IpAddr::from(field::<4>(record, 8)?),
        _ => IpAddr::from(field::<16>(record, 8)?).to_canonical(),
    };
    let binding = Binding { ip, is_v6_only: attribute(V6_ONLY_ATTRIBUTE) == Some(1) };
    let (inode, cookie) = (u32::from_ne_bytes(field(record, 68)?).into(), u64::from_ne_bytes(field(record, 44)?));
    // A socket that is shut only for reading is a reaper's twin.
    let counts = u16::from_be_bytes(field(record, 4)?) == port
        && [0, LOOPBACK].contains(&i32::from_ne_bytes(field(record, 40)?))
        && attribute(SHUTDOWN_ATTRIBUTE) != Some(1);
    Ok(counts.then_some(Receiver { binding, inode, cookie: Some(cookie) }))
}

/// This is much slower, but it needs no kernel module.
fn from_proc(protocol: Protocol, port: u16) -> Result<Vec<Receiver>> {
    let file = if protocol == Protocol::Tcp { "/proc/net/tcp" } else { "/proc/net/udp" };
    let v4 = std::fs::read_to_string(file).map_err(|_| Errno::ACCESS)?;
    let table = v4 + &std::fs::read_to_string(format!("{file}6")).unwrap_or_default();
    let receiver = |line: &str| {
        let columns: Vec<&str> = line.split_whitespace().collect();
        let (ip, own_port) = columns.get(1)?.split_once(':')?;
        let is_listening = protocol == Protocol::Udp || u32::from_str_radix(columns.get(3)?, 16) == Ok(LISTENING);
        (is_listening && u16::from_str_radix(own_port, 16) == Ok(port)).then_some(())?;
        // Each word of the address is printed in the machine's byte order.
        let word = |at: usize| Some(u32::from_str_radix(ip.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
        let bytes = (0..ip.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
        let ip = match field::<16>(&bytes, 0) {
            Ok(octets) => Ipv6Addr::from(octets).to_canonical(),
            Err(_) => Ipv4Addr::from(field::<4>(&bytes, 0).ok()?).into(),
        };
        Some(Receiver {
            binding: Binding { ip, is_v6_only: false },
            inode: columns.get(9)?.parse().ok()?,
            cookie: None,
        })
    };
    Ok(table.lines().filter_map(receiver).collect())
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, UdpSocket};

    use super::*;

    #[test]
    fn a_wildcard_overlaps_the_addresses_of_its_families() {
        let binding = |ip: &str, is_v6_only| Binding { ip: ip.parse().unwrap(), is_v6_only };
        let overlaps = |one: Binding, other: &str| one.overlaps(binding(other, false));
        assert!(overlaps(binding("::", false), "127.0.0.2") && !overlaps(binding("::", true), "127.0.0.2"));
        assert!(overlaps(binding("0.0.0.0", false), "::") && !overlaps(binding("0.0.0.0", false), "::1"));
        assert!(!overlaps(binding("127.0.0.1", false), "127.0.0.2"));
    }

    #[test]
    fn both_sources_find_a_listener() {
        let (tcp, udp) = (TcpListener::bind("127.0.0.9:0").unwrap(), UdpSocket::bind("127.0.0.9:0").unwrap());
        let sockets: [(_, _, OwnedFd); 2] =
            [(Protocol::Tcp, tcp.local_addr(), tcp.into()), (Protocol::Udp, udp.local_addr(), udp.into())];
        for (protocol, address, socket) in sockets {
            let (address, inode) = (address.unwrap(), rustix::fs::fstat(&socket).unwrap().st_ino);
            let cookie = rustix::net::sockopt::socket_cookie(&socket).unwrap();
            for found in [on_port, from_proc].map(|source| source(protocol, address.port()).unwrap()) {
                let found = found.into_iter().find(|receiver| receiver.inode == inode).unwrap();
                assert!(found.binding.ip == address.ip() && found.cookie.is_none_or(|found| found == cookie));
            }
        }
    }
}
