//! Talks to its own servers, and to the listed host at the port in its argument.

use std::io::{Read, Result, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::time::Duration;

fn main() -> Result<()> {
    let (server, mut reply) = (TcpListener::bind("[::]:0")?, [0; 4]);
    TcpStream::connect_timeout(&server.local_addr()?, Duration::from_secs(60))?.write_all(b"ping")?;
    server.accept()?.0.read_exact(&mut reply)?;

    let (server, client) = (UdpSocket::bind("localhost:0")?, UdpSocket::bind("localhost:0")?);
    client.connect(server.local_addr()?)?;
    client.try_clone()?.send(&reply)?;
    assert_eq!(server.recv_from(&mut reply)?, (4, client.local_addr()?));

    let mut listed = TcpStream::connect(format!("rust.listed.test:{}", std::env::args().nth(1).unwrap()))?;
    listed.write_all(&reply)?;
    listed.read_exact(&mut reply)?;
    assert_eq!(&reply, b"ping");
    Ok(())
}
