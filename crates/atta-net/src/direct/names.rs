//! Resolves the names that `hosts` lists, and remembers which address stands for which name. No other name leaves the
//! machine.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use atta_text::host::{Endpoint, Host, is_loopback, parse_host};
use parking_lot::Mutex;

use crate::address::OPTIONAL_LOOKUP;
use crate::refusal::{Reason, Refusal};
use crate::resolver::Resolver;
use crate::step::Step;

/// A name that only the corporate proxy can resolve gets an address from 198.18.0.0/15, which no real host has.
const FIRST_STAND_IN: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
/// A command cannot fill the worker's memory with names.
const MOST_KEPT: usize = 4096;

pub(super) struct Names {
    pub step: Arc<Step>,
    pub resolver: Resolver,
    /// These are the answers so far, with the newest last.
    answered: Mutex<Vec<(IpAddr, Host)>>,
    refused: Mutex<HashSet<Host>>,
}

impl Names {
    pub fn new(step: Arc<Step>, resolver: Resolver) -> Self {
        Self { step, resolver, answered: Mutex::default(), refused: Mutex::default() }
    }

    pub fn is_own(&self, name: &Host) -> bool {
        is_loopback(name) || self.resolver.own_name.as_ref() == Some(name)
    }

    /// If `hosts` opens the machine's name server, every name resolves.
    pub fn may_resolve(&self, name: &Host) -> bool {
        let hosts = &self.step.rules.hosts;
        self.is_own(name)
            || hosts.names(name)
            || self.resolver.servers.iter().any(|server| hosts.opens(&(*server).into()))
    }

    /// Returns no address for a name that does not exist.
    pub async fn addresses(&self, name: &Host) -> Vec<IpAddr> {
        let lookup = async { crate::address::resolve(name).await.unwrap_or_default() };
        let is_proxied = self.step.rules.upstream.is_proxied(&Endpoint { host: name.clone(), port: 443 });
        let mut found = match () {
            () if self.is_own(name) => vec![Ipv4Addr::LOCALHOST.into()],
            () if is_proxied => tokio::time::timeout(OPTIONAL_LOOKUP, lookup).await.unwrap_or_default(),
            () => lookup.await,
        };
        let mut answered = self.answered.lock();
        if found.is_empty() && is_proxied && answered.len() < MOST_KEPT {
            let known = answered.iter().find(|(_, known)| known == name).map(|(address, _)| *address);
            found
                .push(known.unwrap_or_else(|| Ipv4Addr::from(FIRST_STAND_IN.to_bits() + answered.len() as u32).into()));
        }
        for pair in found.iter().map(|address| (address.to_canonical(), name.clone())) {
            answered.retain(|known| *known != pair);
            let has_room = answered.len() < MOST_KEPT;
            answered.extend(has_room.then_some(pair));
        }
        found
    }

    /// Returns what the command may have meant by an address: first the names that it has, and last the address itself.
    pub fn meanings(&self, address: SocketAddr) -> Vec<Endpoint> {
        let answered = self.answered.lock();
        let names = answered.iter().rev().chain(&self.resolver.fixed).filter(|(known, _)| *known == address.ip());
        names.map(|(_, name)| Endpoint { host: name.clone(), port: address.port() }).chain([address.into()]).collect()
    }

    /// Records a name once for each look-up, although a resolver asks for several types, and with each search ending.
    pub fn refuse(&self, name: &Host, is_main_type: bool) {
        let (text, mut refused) = (name.to_string(), self.refused.lock());
        let mut stems = self.resolver.search.iter().filter_map(|ending| parse_host(text.strip_suffix(ending)?));
        if stems.any(|stem| self.may_resolve(&stem) || refused.contains(&stem)) {
            return;
        }
        let refusal = |name| Refusal::new(name, None, Reason::NotListed);
        for longer in self.resolver.search.iter().filter_map(|ending| parse_host(&format!("{text}{ending}"))) {
            self.step.refusals.withdraw(&refusal(longer));
        }
        let is_new = refused.len() < MOST_KEPT && refused.insert(name.clone());
        if is_new || is_main_type {
            self.step.refusals.add(refusal(name.clone()));
        }
    }
}
