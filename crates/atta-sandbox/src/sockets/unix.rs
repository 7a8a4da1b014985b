//! Guards Unix sockets on kernels whose Landlock cannot.
//!
//! The rules are Landlock's: a command may reach a socket in a folder that it may write, and its step's abstract
//! sockets.

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};

use super::address::Address;
use super::inet::{connect_stream, is_blocking};
use super::message::{self, Batch};
use super::router::Router;
use super::table::{Entry, Kind};
use crate::Policy;
use crate::calls::{Answer, Call, path_in};

/// A twin cannot share its socket's name. It gets this abstract name and then the socket's, so that replies find it.
const ALIAS: &[u8] = b"\0atta:";
/// `/proc/net/unix` shows this flag for a listening socket.
const LISTENING: &str = "00010000";

pub(super) struct Guard {
    pub router: Arc<Router>,
    pub policy: Policy,
}

/// A socket that the command may reach.
struct Target {
    address: SocketAddrUnix,
    /// This name does not depend on the caller's folder.
    name: Vec<u8>,
    /// The address leads to this very file, even if the command has moved it since the check.
    _file: Option<OwnedFd>,
}

impl Guard {
    /// This may block for an abstract name.
    fn find(&self, call: &Call, name: &[u8]) -> Result<Target> {
        let name = name.strip_prefix(ALIAS).unwrap_or(name);
        let Some(path) = path_in(name) else {
            let address = SocketAddrUnix::new_abstract_name(name.get(1..).ok_or(Errno::INVAL)?)?;
            return self.check_abstract(name).map(|()| Target { address, name: name.to_vec(), _file: None });
        };
        let path = crate::access::in_caller(call, None, path);
        let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let link = format!("/proc/self/fd/{}", file.as_raw_fd());
        let real = PathBuf::from(std::ffi::OsString::from_vec(rustix::fs::readlink(&link, Vec::new())?.into_bytes()));
        // A file of another mount namespace shows the path that it has there.
        let (opened, named) = (rustix::fs::fstat(&file)?, rustix::fs::stat(&real)?);
        if !self.policy.may_write(&real) || (opened.st_dev, opened.st_ino) != (named.st_dev, named.st_ino) {
            return Err(Errno::ACCESS);
        }
        Ok(Target {
            address: SocketAddrUnix::new(link)?,
            name: real.as_os_str().as_bytes().to_vec(),
            _file: Some(file),
        })
    }

    fn check_abstract(&self, name: &[u8]) -> Result<()> {
        let table = std::fs::read("/proc/net/unix").map_err(|_| Errno::PERM)?;
        let inodes = receivers_named(&table, name).ok_or(Errno::PERM)?;
        let is_own = |inode: &u64| self.router.table.get(*inode).is_some() || self.router.is_of_step(*inode);
        match inodes.is_empty() {
            true => Err(Errno::CONNREFUSED),
            false => inodes.iter().all(is_own).then_some(()).ok_or(Errno::PERM),
        }
    }

    pub fn connect(self: &Arc<Self>, call: &Call, entry: Entry, address: Address) -> Result<Answer> {
        let (guard, table) = (self.clone(), self.router.table.clone());
        if address == Address::Unspecified && entry.kind == Kind::UnixDatagram {
            table.change(entry.inode, |entry| entry.peer = None);
            return Ok(Answer::Return(0));
        }
        let (name, socket) = (address.unix()?, table.hold(call, &entry)?);
        let is_abstract = name[0] == 0;
        let connect = move |call: &Call| {
            let target = guard.find(call, &name)?;
            if entry.kind == Kind::UnixStream {
                return connect_stream(&table, entry.inode, socket, target.address.clone().into(), target);
            }
            // The socket itself stays unconnected. It would otherwise refuse replies from its peer's twin.
            rustix::net::connect(datagram_socket()?, &target.address)?;
            table.change(entry.inode, |entry| entry.peer = Some(Address::Unix(target.name)));
            Ok(Answer::Return(0))
        };
        if is_abstract { Ok(Answer::later(connect)) } else { connect(call) }
    }

    pub fn send(self: &Arc<Self>, call: &Call, entry: Entry) -> Result<Answer> {
        let (guard, socket) = (self.clone(), self.router.table.hold(call, &entry)?);
        let batch = Batch::read(call, entry.peer)?;
        let blocks = is_blocking(&socket) && message::flags(call) & libc::MSG_DONTWAIT == 0;
        let own = SocketAddrUnix::try_from(rustix::net::getsockname(&socket)?)?;
        let own = own.abstract_name().map(|name| [b"\0", name].concat()).or(own.path_bytes().map(<[u8]>::to_vec));
        Ok(Answer::later(move |call| {
            let (target, twin) = (guard.find(call, &batch.to.clone().unix()?)?, datagram_socket()?);
            if let Some(Ok(alias)) = own.map(|own| SocketAddrUnix::new_abstract_name(&[&ALIAS[1..], &own].concat())) {
                let _ = rustix::net::bind(&twin, &alias);
            }
            let flags = if blocks { SendFlags::empty() } else { SendFlags::DONTWAIT };
            batch.send(call, |message| match message.control.is_empty() {
                true => rustix::net::sendto(&twin, &message.data, flags, &target.address).map(drop),
                false => Err(Errno::OPNOTSUPP),
            })
        }))
    }
}

fn datagram_socket() -> Result<OwnedFd> {
    rustix::net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC, None)
}

/// Returns the inodes of the listeners and datagram sockets with this abstract name, or `None` if the table cannot say.
fn receivers_named(table: &[u8], name: &[u8]) -> Option<Vec<u64>> {
    (!name.contains(&b'\n')).then_some(())?;
    let shown: Vec<u8> =
        [b' '].into_iter().chain(name.iter().map(|byte| if *byte == 0 { b'@' } else { *byte })).collect();
    let receiver = |line: &[u8]| {
        let start = String::from_utf8_lossy(line.strip_suffix(&shown[..])?);
        let [_, _, _, flags, form, _, inode] = start.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        (flags == LISTENING || form.parse() == Ok(libc::SOCK_DGRAM)).then(|| inode.parse().ok())?
    };
    Some(table.split(|byte| *byte == b'\n').filter_map(receiver).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abstract_name_belongs_to_its_listeners_and_datagram_sockets() {
        let table = b"Num       RefCount Protocol Flags    Type St Inode Path
0000000000000000: 00000002 00000000 00010000 0001 01    11 @bus@
0000000000000000: 00000003 00000000 00000000 0001 03    12 @bus@
0000000000000000: 00000002 00000000 00000000 0002 01    13 @bus@
0000000000000000: 00000002 00000000 00010000 0001 01    14 @other @bus@
";
        assert_eq!(receivers_named(table, b"\0bus\0"), Some(vec![11, 13]));
        assert_eq!((receivers_named(table, b"\0bus"), receivers_named(table, b"\0bus\n")), (Some(vec![]), None));
    }
}
