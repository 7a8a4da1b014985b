//! What a reaper asks its worker about the network. Each question has its own connection, so none waits for another.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixStream};
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::network::{Closed, Destination, Network};
use crate::step::Step;

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// Does another command of the step have this socket?
    IsOfStep { inode: u64 },
    /// `is_served` is false for a port of this machine on which nothing listens.
    Route { to: Destination, is_local: bool, is_served: bool },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reply {
    No,
    OfStep,
    Via(SocketAddr),
    /// The destination is allowed, but connecting to it failed with this error number.
    Failed(i32),
}

/// Without a worker, the answer is no.
pub(crate) fn ask(closed: &Closed, question: &Question) -> Reply {
    let exchange = || -> io::Result<Reply> {
        let mut stream = UnixStream::connect_addr(&net::SocketAddr::from_abstract_name(&closed.worker)?)?;
        stream.write_all(&serde_json::to_vec(question)?)?;
        stream.shutdown(Shutdown::Write)?;
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply)?;
        Ok(serde_json::from_slice(&reply)?)
    };
    exchange().unwrap_or(Reply::No)
}

/// The worker's end, which exists before its reaper does.
pub(crate) struct Desk {
    listener: UnixListener,
    network: Network,
    pub closed: Closed,
}

impl Desk {
    /// Another process opens `ports` for the command.
    pub fn open(mut network: Network, step: &Step, ports: &[u16]) -> io::Result<Self> {
        network.redirects.retain(|(from, _)| !ports.contains(from) && !step.lists_port(*from));
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        // The kernel chooses a free abstract name.
        rustix::net::bind(&socket, &SocketAddrUnix::new_unnamed())?;
        rustix::net::listen(&socket, libc::SOMAXCONN)?;
        let listener = net::UnixListener::from(socket);
        let worker = listener.local_addr()?.as_abstract_name().unwrap_or_default().to_vec();
        let closed = Closed { ports: network.ports.clone(), redirects: network.redirects.clone(), worker };
        Ok(Self { listener: UnixListener::from_std(listener)?, network, closed })
    }

    /// Answers this reaper, and nobody else.
    pub fn serve(self, step: Step, reaper: Pid) -> AbortOnDropHandle<()> {
        let shared = Arc::new((self.network, step));
        AbortOnDropHandle::new(tokio::spawn(async move {
            let mut open = JoinSet::new();
            loop {
                let Ok((mut stream, _)) = self.listener.accept().await else {
                    // The worker has no descriptor left for the moment.
                    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                    continue;
                };
                while open.try_join_next().is_some() {}
                if !stream.peer_cred().is_ok_and(|peer| peer.pid() == Some(reaper.as_raw_pid())) {
                    continue;
                }
                let shared = shared.clone();
                open.spawn(async move {
                    let mut question = Vec::new();
                    stream.read_to_end(&mut question).await?;
                    let reply = answer(&shared.0, &shared.1, reaper, serde_json::from_slice(&question)?).await;
                    stream.write_all(&serde_json::to_vec(&reply)?).await
                });
            }
        }))
    }
}

async fn answer(network: &Network, step: &Step, asker: Pid, question: Question) -> Reply {
    let (to, is_local, is_served) = match question {
        Question::Route { to, is_local, is_served } => (to, is_local, is_served),
        Question::IsOfStep { inode } => {
            let step = step.clone();
            let found = tokio::task::spawn_blocking(move || step.has_socket(Some(asker), inode)).await;
            return if found.unwrap_or(false) { Reply::OfStep } else { Reply::No };
        }
    };
    if is_local && step.lists_port(to.address.port()) {
        let ip = if to.address.ip().is_loopback() { to.address.ip() } else { Ipv4Addr::LOCALHOST.into() };
        return Reply::Via((ip, to.address.port()).into());
    }
    let route = match &network.gate {
        Some(gate) => gate.route(to).await,
        None => Ok(None),
    };
    match route {
        Ok(Some(target)) => Reply::Via(target),
        Ok(None) => {
            network.gate.iter().filter(|_| is_served).for_each(|gate| gate.refused(to));
            Reply::No
        }
        Err(error) => Reply::Failed(number_of(error.kind()).raw_os_error()),
    }
}

fn number_of(error: io::ErrorKind) -> Errno {
    match error {
        io::ErrorKind::ConnectionRefused => Errno::CONNREFUSED,
        io::ErrorKind::TimedOut => Errno::TIMEDOUT,
        _ => Errno::HOSTUNREACH,
    }
}
