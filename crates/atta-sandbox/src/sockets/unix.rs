//! Guards Unix sockets on kernels whose Landlock cannot.
//!
//! The rules are Landlock's: a command may reach a socket in a folder that it may write, and its own abstract
//! sockets.

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType, sockopt};

use super::address::Address;
use super::inet::{connect_stream, is_blocking};
use super::message::{self, Batch};
use super::table::{Entry, Kind, Table};
use crate::Policy;
use crate::calls::{Answer, Call, path_in};

/// A twin cannot share its socket's name. It gets this abstract name and then the socket's, so that replies find it.
const ALIAS: &[u8] = b"\0atta:";

pub(super) struct Guard {
    pub table: Arc<Table>,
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
    /// This is slow for an abstract name. Each type of socket has its own abstract names.
    fn find(&self, call: &Call, form: SocketType, name: &[u8]) -> Result<Target> {
        let name = name.strip_prefix(ALIAS).unwrap_or(name);
        let Some(path) = path_in(name) else {
            let address = SocketAddrUnix::new_abstract_name(name.get(1..).ok_or(Errno::INVAL)?)?;
            let target = Target { address, name: name.to_vec(), _file: None };
            return self.table.has_open(|entry| entry.is_named(form, name)).then_some(target).ok_or(Errno::CONNREFUSED);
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

    /// The reaper gives abstract names itself, so that it knows exactly which are the command's. `/proc/net/unix` could
    /// not say that: a name can forge a line there, and a line can be skipped.
    pub fn bind(&self, call: &Call, entry: &Entry, address: Address) -> Result<Answer> {
        self.table.free_port(0);
        let Address::Unix(name) = address else { return Ok(Answer::Resume) };
        let address = match name.split_first() {
            Some((0, name)) => SocketAddrUnix::new_abstract_name(name)?,
            Some(_) => return Ok(Answer::Resume),
            None => SocketAddrUnix::new_unnamed(),
        };
        let socket = self.table.hold(call, entry).map_err(|_| Errno::INVAL)?;
        rustix::net::bind(&socket, &address)?;
        let (form, name) = (sockopt::socket_type(&socket)?, own_name(&socket)?);
        self.table.change(entry.inode, |entry| entry.name = name.map(|name| (form, name)));
        Ok(Answer::Return(0))
    }

    pub fn connect(self: &Arc<Self>, call: &Call, entry: Entry, address: Address) -> Result<Answer> {
        let (guard, table) = (self.clone(), self.table.clone());
        if address == Address::Unspecified && entry.kind == Kind::UnixDatagram {
            table.change(entry.inode, |entry| entry.peer = None);
            return Ok(Answer::Return(0));
        }
        let (name, socket) = (address.unix()?, table.hold(call, &entry)?);
        let is_abstract = name[0] == 0;
        let connect = move |call: &Call| {
            let target = guard.find(call, sockopt::socket_type(&socket)?, &name)?;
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
        let (guard, socket) = (self.clone(), self.table.hold(call, &entry)?);
        let batch = Batch::read(call, entry.peer)?;
        let blocks = is_blocking(&socket) && message::flags(call) & libc::MSG_DONTWAIT == 0;
        let own = own_name(&socket)?;
        Ok(Answer::later(move |call| {
            let (target, twin) = (guard.find(call, SocketType::DGRAM, &batch.to.clone().unix()?)?, datagram_socket()?);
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

fn own_name(socket: &OwnedFd) -> Result<Option<Vec<u8>>> {
    let own = SocketAddrUnix::try_from(rustix::net::getsockname(socket)?)?;
    Ok(own.abstract_name().map(|name| [b"\0", name].concat()).or(own.path_bytes().map(<[u8]>::to_vec)))
}
