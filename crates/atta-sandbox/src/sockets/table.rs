//! Keeps track of the sockets that the reaper made for the command, and gets hold of one when a call names it.
//!
//! The kernel lends a command's socket through `pidfd_getfd`. Container runtimes refuse that call, so the reaper then
//! keeps a copy of each socket until it is connected or listening. A copy also keeps its port, so it is dropped as soon
//! as the command has closed the socket.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, Once};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustix::fs::FileType;
use rustix::io::{Errno, Result};
use rustix::net::SocketType;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, Resource, Rlimit, getpid, pidfd_getfd, pidfd_open};

use super::address::Address;
use crate::calls::Call;
use crate::step;

const SWEEP_PAUSE: Duration = Duration::from_millis(20);
/// The table forgets closed sockets each time that this many more have been made.
const PRUNE_EVERY: usize = 1 << 14;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Tcp,
    Udp,
    UnixStream,
    UnixDatagram,
}

impl Kind {
    pub fn sends_datagrams(self) -> bool {
        match self {
            Self::Udp | Self::UnixDatagram => true,
            Self::Tcp | Self::UnixStream => false,
        }
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    pub inode: u64,
    pub kind: Kind,
    pub is_v6: bool,
    /// The kernel may use an inode's number again, but never a cookie.
    pub cookie: u64,
    /// The command connected its datagram socket to this address.
    pub peer: Option<Address>,
    /// A Unix socket of this type has this abstract name.
    pub name: Option<(SocketType, Vec<u8>)>,
    /// A datagram from the first address must seem to come from the second.
    pub disguises: Vec<(SocketAddr, SocketAddr)>,
    /// The last search did not find the socket. One search can miss a socket that moves between processes.
    is_missing: bool,
    /// Each clone shares this, and the table forgets no socket while a clone exists.
    clones: Arc<()>,
}

impl Entry {
    pub fn is_named(&self, form: SocketType, name: &[u8]) -> bool {
        self.name.as_ref().is_some_and(|own| own.0 == form && own.1 == name)
    }
}

struct Kept {
    socket: Arc<OwnedFd>,
    /// The socket was last seen at this descriptor of this process.
    place: (u32, i32),
    port: u16,
}

#[derive(Default)]
struct State {
    entries: HashMap<u64, Entry>,
    copies: HashMap<u64, Kept>,
    made: usize,
}

pub(super) struct Table {
    pub keeps_copies: bool,
    state: Mutex<State>,
    first_copy: Once,
}

fn inode_at((process, descriptor): (u32, i32)) -> Result<u64> {
    let file = rustix::fs::stat(format!("/proc/{process}/fd/{descriptor}")).map_err(|_| Errno::BADF)?;
    if FileType::from_raw_mode(file.st_mode) == FileType::Socket { Ok(file.st_ino) } else { Err(Errno::NOTSOCK) }
}

/// Returns the inode and the place of each socket in the command's processes.
fn open_sockets() -> impl Iterator<Item = (u64, (u32, i32))> {
    step::family(&[getpid()]).into_iter().skip(1).flat_map(step::sockets_of)
}

fn borrow(thread: u32, descriptor: i32) -> Result<OwnedFd> {
    let open =
        |id: Option<u32>, flags| pidfd_open(id.and_then(|id| Pid::from_raw(id as i32)).ok_or(Errno::SRCH)?, flags);
    let leader = || {
        let status = std::fs::read_to_string(format!("/proc/{thread}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok())
    };
    // Before Linux 6.9, only the first thread of a process can be opened.
    let process = open(Some(thread), PidfdFlags::from_bits_retain(libc::PIDFD_THREAD))
        .or_else(|_| open(Some(thread), PidfdFlags::empty()))
        .or_else(|_| open(leader(), PidfdFlags::empty()))?;
    pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())
}

impl Table {
    pub fn new() -> Arc<Self> {
        let keeps_copies = borrow(std::process::id(), std::io::stderr().as_raw_fd()).is_err();
        Arc::new(Self { keeps_copies, state: Mutex::default(), first_copy: Once::new() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Adds a socket that the caller has at this descriptor.
    pub fn add(self: &Arc<Self>, socket: OwnedFd, kind: Kind, is_v6: bool, place: (u32, i32)) -> Result<()> {
        let (inode, cookie) = (rustix::fs::fstat(&socket)?.st_ino, rustix::net::sockopt::socket_cookie(&socket)?);
        let entry = Entry {
            inode,
            kind,
            is_v6,
            cookie,
            peer: None,
            name: None,
            disguises: Vec::new(),
            is_missing: false,
            clones: Arc::default(),
        };
        let mut state = self.state();
        state.entries.insert(inode, entry);
        state.made += 1;
        if self.keeps_copies {
            state.copies.insert(inode, Kept { socket: Arc::new(socket), place, port: 0 });
            self.first_copy.call_once(|| self.clone().start_sweeping());
        }
        if state.made.is_multiple_of(PRUNE_EVERY) {
            let all: Vec<u64> = state.entries.keys().copied().collect();
            drop(state);
            self.search(&all, false);
        }
        Ok(())
    }

    pub fn get(&self, inode: u64) -> Option<Entry> {
        self.state().entries.get(&inode).cloned()
    }

    /// Returns the socket that the call's first argument names, if the reaper made it.
    pub fn named_by(&self, call: &Call) -> Result<Option<Entry>> {
        Ok(self.get(inode_at((call.caller, call.arguments[0] as i32))?))
    }

    /// Returns true if the command has not closed all the sockets that count.
    pub fn has_open(&self, counts: impl Fn(&Entry) -> bool) -> bool {
        let inodes: Vec<u64> =
            self.state().entries.values().filter(|entry| counts(entry)).map(|entry| entry.inode).collect();
        !inodes.is_empty() && open_sockets().any(|(inode, _)| inodes.contains(&inode))
    }

    pub fn change(&self, inode: u64, change: impl FnOnce(&mut Entry)) {
        self.state().entries.get_mut(&inode).map(change);
    }

    /// Gets hold of the socket that `named_by` returned.
    pub fn hold(&self, call: &Call, entry: &Entry) -> Result<Arc<OwnedFd>> {
        if self.keeps_copies {
            return self.state().copies.get(&entry.inode).map(|kept| kept.socket.clone()).ok_or(Errno::ISCONN);
        }
        let socket = borrow(call.caller, call.arguments[0] as i32)?;
        // Another thread may have put another file at the descriptor.
        if rustix::net::sockopt::socket_cookie(&socket)? == entry.cookie { Ok(socket.into()) } else { Err(Errno::BADF) }
    }

    pub fn note_port(&self, inode: u64, port: u16) {
        self.state().copies.entry(inode).and_modify(|kept| kept.port = port);
    }

    pub fn drop_copy(&self, inode: u64) {
        self.state().copies.remove(&inode);
    }

    /// Drops the copies of closed sockets that keep this port. Unix sockets count as port 0.
    pub fn free_port(&self, port: u16) {
        self.search(&self.moved(|kept| kept.port == port), true);
    }

    fn moved(&self, counts: impl Fn(&Kept) -> bool) -> Vec<u64> {
        let places: Vec<_> = self
            .state()
            .copies
            .iter()
            .filter(|(_, kept)| counts(kept))
            .map(|(inode, kept)| (*inode, kept.place))
            .collect();
        places.into_iter().filter(|(inode, place)| inode_at(*place) != Ok(*inode)).map(|(inode, _)| inode).collect()
    }

    /// Looks for these sockets in all the command's processes, and forgets those that are gone.
    fn search(&self, inodes: &[u64], is_urgent: bool) {
        if inodes.is_empty() {
            return;
        }
        let found: HashMap<u64, (u32, i32)> = open_sockets().collect();
        let State { entries, copies, .. } = &mut *self.state();
        for inode in inodes {
            let (Some(entry), place) = (entries.get_mut(inode), found.get(inode)) else { continue };
            let was_missing = std::mem::replace(&mut entry.is_missing, place.is_none());
            if let Some(place) = place {
                copies.entry(*inode).and_modify(|kept| kept.place = *place);
            } else if (was_missing || is_urgent) && Arc::strong_count(&entry.clones) == 1 {
                entries.remove(inode);
                copies.remove(inode);
            }
        }
    }

    fn start_sweeping(self: Arc<Self>) {
        // The command has started already, so it keeps its own limit.
        let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
        let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(SWEEP_PAUSE);
                self.search(&self.moved(|_| true), false);
            }
        });
    }
}
