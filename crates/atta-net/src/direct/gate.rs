//! Decides about each address that a command connects or sends to, and that is not its step's own.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, OnceLock};

use atta_sandbox::{DNS_PORT, Destination, Gate, Protocol, Routing};
use atta_text::host::Endpoint;
use tokio::net::UdpSocket;
use tokio::sync::{Mutex, Semaphore};

use super::names::Names;
use super::{dns, relay};
use crate::refusal::{Reason, Refusal};
use crate::resolver::Resolver;
use crate::step::Step;

/// One step cannot use up the worker's files.
const MOST_TUNNELS: usize = 256;
const MOST_RELAYS: usize = 32;

pub(crate) struct Direct {
    step: Arc<Step>,
    names: OnceLock<Arc<Names>>,
    tunnels: Arc<Semaphore>,
    /// The loopback address that serves each UDP destination.
    relays: Mutex<HashMap<SocketAddr, SocketAddr>>,
}

impl Direct {
    pub fn new(step: Arc<Step>) -> Self {
        Self { step, names: OnceLock::new(), tunnels: Arc::new(Semaphore::new(MOST_TUNNELS)), relays: Mutex::default() }
    }

    fn names(&self) -> &Arc<Names> {
        self.names.get_or_init(|| Arc::new(Names::new(self.step.clone(), Resolver::of_machine())))
    }

    async fn open(&self, Destination { protocol, address }: Destination) -> io::Result<Option<SocketAddr>> {
        let (step, names) = (&self.step, self.names().clone());
        let listed = names.meanings(address).into_iter().find(|meaning| step.rules.hosts.opens(meaning));
        let is_lookup = address.port() == DNS_PORT && (listed.is_none() || names.resolver.servers.contains(&address));
        let place = || self.tunnels.clone().try_acquire_owned().map_err(io::Error::other);
        let via = match (protocol, listed) {
            (Protocol::Udp, _) if is_lookup => self.relay(address, |near| dns::serve_datagrams(names, near)).await,
            (Protocol::Tcp, _) if is_lookup => {
                let place = place()?;
                let serve = |near| async move { dns::serve_stream(names, near).await.map(|()| drop(place)) };
                relay::accept_one(step, serve).await
            }
            (_, None) => return Ok(None),
            (_, Some(_)) if address.ip().is_loopback() => Ok(address),
            (Protocol::Udp, Some(_)) => self.relay(address, |near| relay::datagrams(near, address)).await,
            (Protocol::Tcp, Some(target)) => relay::tunnel(step, target, place()?).await,
        };
        via.map(Some)
    }

    async fn relay<F: Future<Output: Send + 'static> + Send + 'static>(
        &self,
        address: SocketAddr,
        serve: impl FnOnce(UdpSocket) -> F,
    ) -> io::Result<SocketAddr> {
        let mut relays = self.relays.lock().await;
        if let Some(known) = relays.get(&address) {
            return Ok(*known);
        }
        if relays.len() >= MOST_RELAYS {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let near = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let via = near.local_addr()?;
        relays.insert(address, via);
        self.step.spawn(serve(near));
        Ok(via)
    }
}

impl Gate for Direct {
    fn route(&self, to: Destination) -> Routing<'_> {
        Box::pin(self.open(to))
    }

    fn refused(&self, Destination { address, .. }: Destination) {
        // Many names stand for a loopback address, so the address itself says the most.
        let name = self.names().meanings(address).into_iter().next().filter(|_| !address.ip().is_loopback());
        let target = name.unwrap_or_else(|| Endpoint::from(address));
        let reason = if crate::address::is_plainly_local(&target.host) { Reason::Local } else { Reason::NotListed };
        self.step.refusals.add(Refusal::of(&target, reason));
    }
}

#[cfg(test)]
mod tests {
    use atta_text::host::{Hosts, parse_host};
    use simple_dns::rdata::{RData, TXT};
    use simple_dns::{CLASS, Name, Packet, Question, RCODE, ResourceRecord, TYPE};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;
    use crate::{Memory, NoRegistries, Rules, Upstream};

    struct Forgetful;

    #[async_trait::async_trait]
    impl Memory for Forgetful {
        async fn knows(&self, _: &Endpoint) -> anyhow::Result<bool> {
            Ok(false)
        }

        async fn remember(&self, _: &Endpoint) -> anyhow::Result<()> {
            Ok(())
        }
    }

    fn gate(hosts: &[&str], resolver: Resolver, variables: &[(&str, String)]) -> Direct {
        let variables = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let direct = Direct::new(Arc::new(Step::new(Rules {
            hosts: Hosts::parse(hosts.iter().copied()).unwrap(),
            registries: Arc::new(NoRegistries),
            memory: Arc::new(Forgetful),
            own_ports: Arc::new(|_| false),
            upstream: Arc::new(Upstream::new(&variables, &[])),
        })));
        direct.names.get_or_init(|| Arc::new(Names::new(direct.step.clone(), resolver)));
        direct
    }

    fn to(protocol: Protocol, address: &str) -> Destination {
        Destination { protocol, address: address.parse().unwrap() }
    }

    fn refused(direct: &Direct) -> Vec<(String, u32)> {
        direct.step.refusals.take().into_iter().map(|(refusal, count)| (refusal.entry(), count)).collect()
    }

    async fn ask(direct: &Direct, name: &str, kind: TYPE) -> (RCODE, Vec<RData<'static>>) {
        let mut query = Packet::new_query(7);
        query.questions.push(Question::new(Name::new_unchecked(name), kind.into(), CLASS::IN.into(), false));
        let via = direct.route(to(Protocol::Udp, "127.0.0.53:53")).await.unwrap().unwrap();
        let (socket, mut bytes) = (relay::socket_towards(via).await.unwrap(), Vec::with_capacity(512));
        socket.send(&query.build_bytes_vec().unwrap()).await.unwrap();
        socket.recv_buf(&mut bytes).await.unwrap();
        let reply = Packet::parse(&bytes).unwrap();
        (reply.rcode(), reply.answers.into_iter().map(|record| record.rdata.into_owned()).collect())
    }

    #[tokio::test]
    async fn only_a_listed_name_reaches_the_name_server_and_each_other_is_recorded_once() {
        let server = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let resolver = Resolver::parse("search Svc.Local. corp # ours\r\n", "", "box\n");
        let direct =
            gate(&["*.example.test"], Resolver { servers: vec![server.local_addr().unwrap()], ..resolver }, &[]);
        let unlisted =
            ["a.evil.test.svc.local", "a.evil.test", "A.evil.test.corp", "db.example.test.corp", "example.test"];
        for (name, kind) in unlisted.into_iter().flat_map(|name| [(name, TYPE::A), (name, TYPE::TXT)]) {
            assert_eq!(ask(&direct, name, kind).await, (RCODE::NameError, vec![]), "{name}");
        }
        assert_eq!(ask(&direct, "9.0.0.10.in-addr.arpa", TYPE::PTR).await.0, RCODE::NameError);
        assert_eq!(refused(&direct), [("a.evil.test".to_owned(), 1), ("example.test".to_owned(), 1)]);
        assert_eq!(ask(&direct, "box", TYPE::A).await.1, [RData::A(Ipv4Addr::LOCALHOST.into())]);
        assert_eq!(ask(&direct, "app.localhost", TYPE::AAAA).await, (RCODE::NoError, vec![]));

        let text = RData::TXT(TXT::new().with_string("hello").unwrap());
        let serve = async {
            let mut bytes = Vec::with_capacity(512);
            let (_, client) = server.recv_buf_from(&mut bytes).await.unwrap();
            let mut reply = Packet::parse(&bytes).unwrap().into_reply();
            let name = reply.questions[0].qname.clone();
            reply.answers.push(ResourceRecord::new(name.clone(), CLASS::IN, 1, text.clone()));
            server.send_to(&reply.build_bytes_vec().unwrap(), client).await.unwrap();
            name.to_string()
        };
        let (first_seen, (_, records)) = tokio::join!(serve, ask(&direct, "DB.example.test", TYPE::TXT));
        assert_eq!((first_seen.as_str(), records), ("db.example.test", vec![text.clone()]));
    }

    #[tokio::test]
    async fn an_address_is_opened_only_for_its_listed_name_and_port() {
        let corporate = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let variables = [("HTTPS_PROXY", format!("http://{}", corporate.local_addr().unwrap()))];
        let resolver = Resolver::parse("", "192.0.2.7 other.test git.example.test\n127.0.0.1 localhost", "");
        let direct = gate(&["git.example.test:443", "localhost:5432"], resolver, &variables);
        let closed = ["192.0.2.7:22", "192.0.2.8:443", "169.254.169.254:80", "127.0.0.2:5432", "127.0.0.1:5433"];
        for address in closed {
            for protocol in [Protocol::Tcp, Protocol::Udp] {
                assert_eq!(direct.route(to(protocol, address)).await.unwrap(), None, "{address}");
            }
            direct.refused(to(Protocol::Tcp, address));
        }
        let entries: Vec<String> = refused(&direct).into_iter().map(|(entry, _)| entry).collect();
        assert_eq!(entries, [&["other.test:22"], &closed[1..]].concat());
        let database = to(Protocol::Tcp, "[::1]:5432");
        assert_eq!(direct.route(database).await.unwrap(), Some(database.address));

        let serve = async {
            let (mut stream, mut request) = (corporate.accept().await.unwrap().0, Vec::new());
            while !request.ends_with(b"\r\n\r\n") {
                request.push(stream.read_u8().await.unwrap());
            }
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\nSSH-2.0").await.unwrap();
            String::from_utf8(request).unwrap()
        };
        let (request, via) = tokio::join!(serve, direct.route(to(Protocol::Tcp, "192.0.2.7:443")));
        let mut banner = String::new();
        TcpStream::connect(via.unwrap().unwrap()).await.unwrap().read_to_string(&mut banner).await.unwrap();
        assert!(request.starts_with("CONNECT git.example.test:443 ") && banner == "SSH-2.0", "{request}{banner}");
        assert!(!direct.names().may_resolve(&parse_host("other.test").unwrap()));
    }
}
