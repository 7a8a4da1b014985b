//! Carries a command's connections and datagrams between a loopback port and a listed host.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use atta_text::host::Endpoint;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::step::Step;

pub(super) const MAX_DATAGRAM: usize = 1 << 16;
/// The command's `connect` blocks this long at most. If the host fails after that, the connection is closed.
const CONNECT_PATIENCE: Duration = Duration::from_secs(2);
/// The reaper connects at once, unless the command has ended.
const ACCEPT_PATIENCE: Duration = Duration::from_secs(30);
/// A relay forgets the oldest of the command's sockets when there are more.
const MOST_CLIENTS: usize = 32;

/// Opens a loopback port for one connection.
pub(super) async fn accept_one<F: Future<Output = io::Result<()>> + Send>(
    step: &Step,
    serve: impl FnOnce(TcpStream) -> F + Send + 'static,
) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    step.spawn(async move {
        let (stream, _) = timeout(ACCEPT_PATIENCE, listener.accept()).await??;
        drop(listener);
        stream.set_nodelay(true)?;
        serve(stream).await
    });
    Ok(address)
}

/// Connects to the host first, so that the command learns of a refusal from its own `connect`.
pub(super) async fn tunnel(step: &Step, target: Endpoint, place: impl Send + 'static) -> io::Result<SocketAddr> {
    let upstream = step.rules.upstream.clone();
    let mut connecting = Box::pin(async move {
        let kind =
            |error: anyhow::Error| error.root_cause().downcast_ref().map_or(io::ErrorKind::Other, io::Error::kind);
        upstream.connect(&target).await.map_err(kind)
    });
    let early = timeout(CONNECT_PATIENCE, &mut connecting).await.ok().transpose()?;
    accept_one(step, |mut near| async move {
        let _place = place;
        let mut far = match early {
            Some(far) => far,
            None => connecting.await?,
        };
        tokio::io::copy_bidirectional_with_sizes(&mut near, &mut far, MAX_DATAGRAM, MAX_DATAGRAM).await.map(drop)
    })
    .await
}

pub(super) async fn socket_towards(target: SocketAddr) -> io::Result<UdpSocket> {
    let any: IpAddr = if target.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(target).await.map(|()| socket)
}

/// Each of the command's sockets gets its own socket towards the host, so that replies find their way back.
pub(super) async fn datagrams(near: UdpSocket, target: SocketAddr) -> io::Result<()> {
    let (near, mut data) = (Arc::new(near), vec![0; MAX_DATAGRAM]);
    let mut clients: VecDeque<(SocketAddr, Arc<UdpSocket>, AbortOnDropHandle<()>)> = VecDeque::new();
    loop {
        let (length, client) = near.recv_from(&mut data).await?;
        let known = clients.iter().position(|(known, ..)| *known == client).and_then(|place| clients.remove(place));
        let (_, far, replies) = match known {
            Some(known) => known,
            None => {
                let Ok(far) = socket_towards(target).await.map(Arc::new) else { continue };
                (client, far.clone(), AbortOnDropHandle::new(tokio::spawn(pass_replies(far, near.clone(), client))))
            }
        };
        // A datagram may be lost.
        let _ = far.send(&data[..length]).await;
        clients.push_front((client, far, replies));
        clients.truncate(MOST_CLIENTS);
    }
}

async fn pass_replies(far: Arc<UdpSocket>, near: Arc<UdpSocket>, client: SocketAddr) {
    let mut data = vec![0; MAX_DATAGRAM];
    loop {
        // An error only reports that an earlier datagram was refused.
        if let Ok(length) = far.recv(&mut data).await {
            let _ = near.send_to(&data[..length], client).await;
        }
    }
}
