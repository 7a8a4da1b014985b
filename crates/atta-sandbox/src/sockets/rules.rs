//! Lists the calls that a closed network refuses outright, and those that the reaper must see.

use std::ops::Range;

use libc::{IPPROTO_IP, IPPROTO_IPV6, IPPROTO_TCP, SOL_SOCKET};
use rustix::io::Errno;

use crate::filter::Rule;

/// Datagram sockets get these descriptors, so that the filter can tell a `write` to one of them from other writes.
/// The first range ends where `select` does.
pub(super) const DATAGRAM_DESCRIPTORS: [Range<i32>; 2] = [896..1024, 3840..4096];

/// These calls put a duplicate at a descriptor that the caller names.
pub(super) const PLACING_CALLS: &[libc::c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_dup2,
    libc::SYS_dup3,
];

/// Programs work without these options, so setting them does nothing.
const IGNORED_OPTIONS: &[(i32, i32)] = &[
    (SOL_SOCKET, libc::SO_BINDTODEVICE),
    (SOL_SOCKET, libc::SO_BINDTOIFINDEX),
    // This would put off the connection until the command writes, when another program may have the port.
    (IPPROTO_TCP, libc::TCP_FASTOPEN_CONNECT),
    // These can carry a source route.
    (IPPROTO_IP, libc::IP_OPTIONS),
    (IPPROTO_IPV6, libc::IPV6_RTHDR),
    (IPPROTO_IPV6, libc::IPV6_2292PKTOPTIONS),
    // The kernel announces a multicast group's address on the local network.
    (IPPROTO_IP, libc::IP_ADD_MEMBERSHIP),
    (IPPROTO_IP, libc::IP_DROP_MEMBERSHIP),
    (IPPROTO_IP, libc::IP_ADD_SOURCE_MEMBERSHIP),
    (IPPROTO_IP, libc::MCAST_JOIN_GROUP),
    (IPPROTO_IP, libc::MCAST_JOIN_SOURCE_GROUP),
    (IPPROTO_IPV6, libc::IPV6_ADD_MEMBERSHIP),
    (IPPROTO_IPV6, libc::IPV6_DROP_MEMBERSHIP),
    (IPPROTO_IPV6, libc::MCAST_JOIN_GROUP),
    (IPPROTO_IPV6, libc::MCAST_JOIN_SOURCE_GROUP),
];

/// These are the numbers of calls on 32-bit x86 and on 32-bit ARM. A 32-bit program runs, but has no sockets.
const CALLS_OF_32_BITS: &[(libc::c_long, libc::c_long)] = &[
    (102, 102), // socketcall
    (359, 281), // socket
    (360, 288), // socketpair
    (361, 282), // bind
    (362, 283), // connect
    (366, 294), // setsockopt
    (369, 290), // sendto
    (370, 296), // sendmsg
    (345, 374), // sendmmsg
    (354, 383), // seccomp
    (287, 310), // request_key
    (425, 425), // io_uring_setup
];

fn refusals() -> Vec<Rule> {
    let fast_open = [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)];
    let mut rules = vec![
        // The operations of a ring pass by the filter. Programs fall back to ordinary calls.
        Rule::on(libc::SYS_io_uring_setup).fail(Errno::NOSYS),
        // The kernel would start a helper that resolves a name.
        Rule::on(libc::SYS_request_key).fail(Errno::NOSYS),
        Rule::on(libc::SYS_socketpair).unequal(0, libc::AF_UNIX).fail(Errno::OPNOTSUPP),
        // Some kernels would turn the socket into an SMC socket, which Landlock does not govern.
        Rule::on(libc::SYS_setsockopt).equal(1, IPPROTO_TCP).equal(2, libc::TCP_ULP).fail(Errno::NOENT),
        // After the reaper's death, a listener of the command's own could answer in its place.
        Rule::on(libc::SYS_seccomp)
            .equal(0, libc::SECCOMP_SET_MODE_FILTER as i32)
            .any_bit(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as i32)
            .fail(Errno::BUSY),
        // The reaper could no longer read the addresses of such a process, which would then have no network at all.
        Rule::on(libc::SYS_prctl).equal(0, libc::PR_SET_DUMPABLE).equal(1, 0).ignore(),
    ];
    rules.extend(fast_open.map(|(call, at)| Rule::on(call).any_bit(at, libc::MSG_FASTOPEN).fail(Errno::OPNOTSUPP)));
    let option = |&(level, name): &(i32, i32)| Rule::on(libc::SYS_setsockopt).equal(1, level).equal(2, name).ignore();
    rules.extend(IGNORED_OPTIONS.iter().map(option));
    rules.extend(CALLS_OF_32_BITS.iter().map(|&(on_x86, on_arm)| Rule::refuse_32_bit(on_x86, on_arm)));
    rules
}

/// `guards_unix` is true if Landlock cannot decide about Unix sockets.
pub(super) fn all(guards_unix: bool, keeps_copies: bool) -> Vec<Rule> {
    let mut rules = refusals();
    rules.extend([libc::SYS_bind, libc::SYS_connect, libc::SYS_sendmsg, libc::SYS_sendmmsg].map(Rule::on));
    rules.extend([Rule::on(libc::SYS_socket).unequal(0, libc::AF_UNIX), Rule::on(libc::SYS_sendto).unequal(5, 0)]);
    rules.extend([libc::SYS_socket, libc::SYS_socketpair].map(Rule::on).into_iter().filter(|_| guards_unix));
    rules.extend(keeps_copies.then(|| Rule::on(libc::SYS_listen)));
    let on_datagrams = [libc::SYS_write, libc::SYS_writev, libc::SYS_sendto, libc::SYS_recvmsg, libc::SYS_dup];
    let on_datagrams = on_datagrams.iter().chain(PLACING_CALLS).copied().map(Rule::on).chain([
        Rule::on(libc::SYS_recvfrom).unequal(5, 0),
        Rule::on(libc::SYS_fcntl).equal(1, libc::F_DUPFD),
        Rule::on(libc::SYS_fcntl).equal(1, libc::F_DUPFD_CLOEXEC),
    ]);
    rules.extend(on_datagrams.flat_map(|rule| DATAGRAM_DESCRIPTORS.map(|range| rule.clone().within(0, range))));
    rules
}
