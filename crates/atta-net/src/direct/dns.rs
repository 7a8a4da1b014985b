//! Answers a command's DNS queries, in place of whichever server it asked.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use atta_text::host::{Host, parse_host};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, QTYPE, Question, RCODE, ResourceRecord, TYPE};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::sync::Semaphore;

use super::names::Names;
use super::relay::{MAX_DATAGRAM, socket_towards};

const LIFETIME_SECONDS: u32 = 30;
/// This many addresses fit into the smallest reply that every resolver takes.
const MOST_ADDRESSES: usize = 8;
/// Each look-up may block one of the worker's threads.
const MOST_AT_ONCE: usize = 32;
const PATIENCE: Duration = Duration::from_secs(4);

/// Returns `None` for bytes that are no query.
async fn answer(names: &Names, query: &[u8]) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok()?;
    let [question] = &query.questions[..] else { return None };
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    reply.questions.push(question.clone());
    match records(names, question).await {
        Ok(records) => reply.answers = records,
        Err(code) => *reply.rcode_mut() = code,
    }
    reply.build_bytes_vec_compressed().ok()
}

async fn records<'a>(names: &Names, question: &Question<'a>) -> Result<Vec<ResourceRecord<'a>>, RCODE> {
    let name = parse_host(&question.qname.to_string()).filter(|host| matches!(host, Host::Domain(_)));
    let (name, wants_v4) = (name.ok_or(RCODE::NameError)?, question.qtype == QTYPE::TYPE(TYPE::A));
    if !names.may_resolve(&name) {
        // Programs look up the names of addresses only to show them.
        if question.qtype != QTYPE::TYPE(TYPE::PTR) {
            names.refuse(&name, wants_v4);
        }
        return Err(RCODE::NameError);
    }
    if !wants_v4 && question.qtype != QTYPE::TYPE(TYPE::AAAA) {
        let forwarded =
            async { if names.is_own(&name) { Some(Ok(Vec::new())) } else { forward(names, &name, question).await } };
        return tokio::time::timeout(PATIENCE, forwarded).await.ok().flatten().unwrap_or(Err(RCODE::ServerFailure));
    }
    let addresses = names.addresses(&name).await;
    let record = |address: &IpAddr| {
        let data = match *address {
            IpAddr::V4(address) => RData::A(address.into()),
            IpAddr::V6(address) => RData::AAAA(address.into()),
        };
        ResourceRecord::new(question.qname.clone(), CLASS::IN, LIFETIME_SECONDS, data)
    };
    let wanted = addresses.iter().filter(|address| address.is_ipv4() == wants_v4).take(MOST_ADDRESSES);
    if addresses.is_empty() { Err(RCODE::NameError) } else { Ok(wanted.map(record).collect()) }
}

/// Asks the machine's name server for records such as SRV. The query is new, so only the name and the type leave.
async fn forward(
    names: &Names,
    name: &Host,
    asked: &Question<'_>,
) -> Option<Result<Vec<ResourceRecord<'static>>, RCODE>> {
    let (name, id) = (name.to_string(), getrandom::u32().ok()? as u16);
    let mut query = Packet::new_query(id);
    query.set_flags(PacketFlag::RECURSION_DESIRED);
    query.questions.push(Question::new(Name::new_unchecked(&name), asked.qtype, CLASS::IN.into(), false));
    let (socket, mut bytes) =
        (socket_towards(*names.resolver.servers.first()?).await.ok()?, Vec::with_capacity(MAX_DATAGRAM));
    socket.send(&query.build_bytes_vec().ok()?).await.ok()?;
    socket.recv_buf(&mut bytes).await.ok()?;
    let reply = Packet::parse(&bytes).ok().filter(|reply| reply.id() == id)?;
    Some(match reply.rcode() {
        RCODE::NoError => Ok(reply.answers.into_iter().map(ResourceRecord::into_owned).collect()),
        code => Err(code),
    })
}

pub(super) async fn serve_datagrams(names: Arc<Names>, socket: UdpSocket) -> Option<()> {
    let (socket, places) = (Arc::new(socket), Arc::new(Semaphore::new(MOST_AT_ONCE)));
    loop {
        let (place, mut query) = (places.clone().acquire_owned().await.ok()?, Vec::with_capacity(1500));
        let (_, client) = socket.recv_buf_from(&mut query).await.ok()?;
        let (shared, socket) = (names.clone(), socket.clone());
        names.step.spawn(async move {
            let _place = place;
            socket.send_to(&answer(&shared, &query).await?, client).await.ok()
        });
    }
}

pub(super) async fn serve_stream(names: Arc<Names>, mut stream: TcpStream) -> io::Result<()> {
    loop {
        let mut query = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut query).await?;
        let reply = answer(&names, &query).await.ok_or(io::ErrorKind::InvalidData)?;
        stream.write_all(&[&(reply.len() as u16).to_be_bytes()[..], &reply].concat()).await?;
    }
}
