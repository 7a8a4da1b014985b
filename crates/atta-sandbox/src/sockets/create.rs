//! Creates the command's sockets, and puts them into its process.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_DGRAM, SOCK_RAW, SOCK_SEQPACKET, SOCK_STREAM};
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, Shutdown, SocketFlags, SocketType};

use super::options;
use super::rules::DATAGRAM_DESCRIPTORS;
use super::table::{Kind, Table};
use crate::calls::{Answer, Call};

const FLAGS: i32 = libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
/// Through these, an unprivileged process can only read about the machine.
const NETLINK_PROTOCOLS: [i32; 3] = [libc::NETLINK_ROUTE, libc::NETLINK_SOCK_DIAG, libc::NETLINK_KOBJECT_UEVENT];
/// The first descriptors of a range stay unused, so that the command cannot take one while the reaper fills it.
const MARGIN: i32 = 16;

/// Returns `None` for a socket that the command may create itself. Programs take the errors for a missing feature.
fn kind_of(family: i32, form: i32, protocol: i32) -> Result<Option<Kind>> {
    match (family, form, protocol) {
        (AF_INET | AF_INET6, SOCK_STREAM, 0 | libc::IPPROTO_TCP) => Ok(Some(Kind::Tcp)),
        (AF_INET | AF_INET6, SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => Ok(Some(Kind::Udp)),
        (AF_UNIX, SOCK_STREAM | SOCK_SEQPACKET, _) => Ok(Some(Kind::UnixStream)),
        (AF_UNIX, SOCK_DGRAM | SOCK_RAW, _) => Ok(Some(Kind::UnixDatagram)),
        (AF_NETLINK, _, _) if NETLINK_PROTOCOLS.contains(&protocol) => Ok(None),
        (AF_INET | AF_INET6 | AF_UNIX | AF_NETLINK, _, _) => Err(Errno::PROTONOSUPPORT),
        _ => Err(Errno::AFNOSUPPORT),
    }
}

fn own_flags(flags: i32) -> SocketFlags {
    SocketFlags::from_bits_retain((flags & FLAGS) as u32) | SocketFlags::CLOEXEC
}

/// Creates a socket that can reach nothing without the reaper.
pub(super) fn confined(family: i32, form_and_flags: i32, kind: Kind) -> Result<OwnedFd> {
    let (family, form) = (AddressFamily::from_raw(family as _), SocketType::from_raw((form_and_flags & !FLAGS) as _));
    let socket = rustix::net::socket_with(family, form, own_flags(form_and_flags), None)?;
    if family != AddressFamily::UNIX {
        options::tie_to_loopback(&socket)?;
    }
    if kind == Kind::Udp {
        options::receive_only_from_loopback(&socket)?;
    }
    if kind.sends_datagrams() {
        // UDP reports that the socket is not connected, but shuts it all the same.
        rustix::net::shutdown(&socket, Shutdown::Write)
            .or_else(|error| (error == Errno::NOTCONN).then_some(()).ok_or(error))?;
    }
    Ok(socket)
}

pub(super) fn socket(call: &Call, table: &Arc<Table>) -> Result<Answer> {
    let [family, form, protocol, ..] = call.arguments.map(|argument| argument as i32);
    // The arguments are in registers, so the command cannot change them.
    let Some(kind) = kind_of(family, form & !FLAGS, protocol)? else { return Ok(Answer::Resume) };
    let socket = confined(family, form, kind)?;
    let descriptor = match kind.sends_datagrams().then(|| add_in_range(call, &socket, form, 0)).flatten() {
        Some(descriptor) => descriptor,
        None => call.add_file(&socket, form, None)?,
    };
    table.add(socket, kind, family == AF_INET6, (call.caller, descriptor))?;
    Ok(Answer::Return(descriptor.into()))
}

/// Keeps a duplicate of a datagram socket where the filter sees it.
pub(super) fn duplicate(call: &Call, socket: &OwnedFd) -> Answer {
    let [_, request, lowest, ..] =
        call.arguments.map(|argument| if call.number == libc::SYS_dup { 0 } else { argument as i32 });
    let flags = if request == libc::F_DUPFD_CLOEXEC { libc::O_CLOEXEC } else { 0 };
    add_in_range(call, socket, flags, lowest).map_or(Answer::Resume, |descriptor| Answer::Return(descriptor.into()))
}

/// Returns `None` if the ranges are full, or above the caller's limit.
fn add_in_range(call: &Call, socket: &OwnedFd, flags: i32, lowest: i32) -> Option<i32> {
    let is_free =
        |descriptor: &i32| std::fs::symlink_metadata(format!("/proc/{}/fd/{descriptor}", call.caller)).is_err();
    let ranges = DATAGRAM_DESCRIPTORS.into_iter().filter(|range| is_free(&range.start));
    let descriptor = ranges.flat_map(|range| (lowest.max(range.start + MARGIN)..range.end).rev()).find(is_free)?;
    call.add_file(socket, flags, Some(descriptor)).ok()
}

/// Either end of a pair of datagram sockets could send to any name. So the command gets a pair that also keeps the
/// bounds of its messages, but takes no address.
pub(super) fn pair(call: &Call) -> Result<Answer> {
    let [family, form, protocol, ..] = call.arguments.map(|argument| argument as i32);
    if kind_of(family, form & !FLAGS, protocol)? != Some(Kind::UnixDatagram) {
        return Ok(Answer::Resume);
    }
    let (one, other) = rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, own_flags(form), None)?;
    let descriptors = [call.add_file(&one, form, None)?, call.add_file(&other, form, None)?];
    call.write(call.arguments[3], descriptors.map(i32::to_ne_bytes).as_flattened())?;
    Ok(Answer::Return(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tcp_udp_unix_and_harmless_netlink_sockets_exist() {
        let allowed = |family| (1..=10).any(|form| (0..=262).any(|protocol| kind_of(family, form, protocol).is_ok()));
        assert_eq!(
            (0..64).filter(|family| allowed(*family)).collect::<Vec<_>>(),
            [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK]
        );
        for protocol in [libc::IPPROTO_MPTCP, libc::IPPROTO_SCTP, libc::IPPROTO_ICMP, libc::IPPROTO_UDPLITE, 256] {
            assert!((1..=10).all(|form| kind_of(AF_INET, form, protocol).is_err()), "{protocol}");
        }
        assert!(
            kind_of(AF_INET, SOCK_RAW, 0).is_err() && kind_of(AF_NETLINK, SOCK_RAW, libc::NETLINK_USERSOCK).is_err()
        );
    }
}
