//! A session's access to its model: the gateway, the hosts that it answers for, and the lent logins. All of it ends when
//! this is dropped.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_config::{Billing, Config};
use atta_gateway::{Entrance, Gateway, Reading, Settings};
use atta_net::{Authority, Endpoint, Host, Hosts, Memory, NoRegistries, Proxy, Rules, Upstream};
use atta_sandbox::Launch;
use atta_sandbox::env::Env;

use crate::backend::Request;
use crate::loan::Loan;
use crate::pricing::PriceList;
use crate::wiring::{Plan, wire};

/// A reply's usage comes last, and an agent may exit just before it.
const LAST_REPLY: Duration = Duration::from_secs(1);
/// A shorter token could be an ordinary word.
const SHORTEST_MASKED: usize = 6;

pub(crate) struct Access<'a> {
    pub env: Env,
    pub command: Vec<String>,
    pub args: Vec<String>,
    request: &'a Request<'a>,
    gateway: Option<Gateway>,
    hosts: Vec<Host>,
    /// An open network has no proxy, so one is started if the gateway must answer for a host.
    own_proxy: Option<Proxy>,
    loans: Vec<Loan>,
}

impl<'a> Access<'a> {
    pub fn open(request: &'a Request<'a>, config: &Config, prices: &PriceList) -> Result<Self> {
        let entrance = Entrance::open()?;
        let Plan { env, command, args, providers, upstream, loans, .. } =
            wire(request.agent, config, request.env.clone(), request.sandbox.home(), &entrance)?;
        let gateway = (!providers.is_empty()).then(|| {
            let (price, is_billed) = (prices.clone().for_budget(), request.agent.billing == Billing::Api);
            entrance.serve(Settings {
                providers,
                upstream,
                budget_usd: request.budget_usd.filter(|_| is_billed),
                price,
            })
        });
        let mut access = Self { env, command, args, request, gateway, hosts: Vec::new(), own_proxy: None, loans };
        let handlers = access.gateway.as_ref().map(Gateway::hosts).unwrap_or_default();
        match request.proxy {
            None if !handlers.is_empty() => access.start_own_proxy()?,
            None if access.gateway.is_some() => access.bypass_corporate_proxy(),
            _ => {}
        }
        for (host, handler) in handlers {
            access.proxy().into_iter().for_each(|proxy| proxy.hand_over(Host::Domain(host.clone()), handler.clone()));
            access.hosts.push(Host::Domain(host));
        }
        Ok(access)
    }

    fn proxy(&self) -> Option<&Proxy> {
        self.request.proxy.or(self.own_proxy.as_ref())
    }

    fn start_own_proxy(&mut self) -> Result<()> {
        let proxy = Proxy::start(Rules {
            hosts: Hosts::parse(["*"]).map_err(anyhow::Error::msg)?,
            registries: Arc::new(NoRegistries),
            memory: Arc::new(NoMemory),
            own_ports: Arc::new(|_| false),
            upstream: Upstream::shared(),
        })?;
        let users: Env = std::env::vars_os().collect();
        self.env.extend(atta_net::trust_variables(&Authority::shared()?.pem(), self.request.scratch, &users, true)?);
        self.env.extend(atta_net::proxy_variables(proxy.address(), &users));
        self.own_proxy = Some(proxy);
        Ok(())
    }

    /// A proxy on another machine cannot reach the gateway.
    fn bypass_corporate_proxy(&mut self) {
        let names = ["no_proxy", "NO_PROXY"].map(std::ffi::OsString::from);
        let listed = names.iter().find_map(|name| self.env.get(name)?.to_str().filter(|listed| !listed.is_empty()));
        if listed != Some("*") {
            let listed = listed.into_iter().chain(["127.0.0.1"]).collect::<Vec<_>>().join(",");
            self.env.extend(names.map(|name| (name, listed.clone().into())));
        }
    }

    /// Puts the copies of the logins into the private home.
    pub fn lend(&self) -> io::Result<()> {
        self.loans.iter().try_for_each(|loan| loan.write(self.request.sandbox.home()))
    }

    /// Lets a command reach the gateway, directly and through the proxy.
    pub fn admit(&self, launch: &mut Launch) {
        if let Some((gateway, network)) = self.gateway.as_ref().zip(launch.network.as_mut()) {
            network.ports.push(gateway.port());
            launch.ports.push(gateway.port());
        }
    }

    pub fn reading(&self) -> Reading {
        self.gateway.as_ref().map(Gateway::reading).unwrap_or_default()
    }

    /// Waits until the reading has changed.
    pub async fn changed(&mut self) {
        match &mut self.gateway {
            Some(gateway) => gateway.changed().await,
            None => std::future::pending().await,
        }
    }

    /// Gives the replies that are still under way a moment to end.
    pub async fn settle(&mut self) {
        if let Some(gateway) = &mut self.gateway {
            let _ = tokio::time::timeout(LAST_REPLY, gateway.settled()).await;
        }
    }

    pub fn login_tokens(&self) -> Vec<String> {
        self.gateway.as_ref().map(Gateway::login_tokens).unwrap_or_default()
    }

    /// Hides the tokens of a login. The worker knows only those that the session began with.
    pub fn mask(&self, text: &str) -> String {
        let tokens = self.login_tokens().into_iter().filter(|token| token.len() >= SHORTEST_MASKED);
        tokens.fold(text.to_owned(), |text, token| text.replace(&token, "[masked]"))
    }

    /// Saves the renewed logins, and returns notes about what was refused.
    pub fn close(self) -> Vec<String> {
        let unsaved = self.loans.iter().filter_map(|loan| loan.save_renewal(self.request.sandbox.home()));
        self.gateway.iter().flat_map(Gateway::notes).chain(unsaved).collect()
    }
}

impl Drop for Access<'_> {
    fn drop(&mut self) {
        self.loans.iter().for_each(|loan| loan.remove(self.request.sandbox.home()));
        if let Some(proxy) = self.proxy() {
            self.hosts.iter().for_each(|host| proxy.take_back(host));
        }
    }
}

/// Every host is open, so none is remembered.
struct NoMemory;

#[async_trait::async_trait]
impl Memory for NoMemory {
    async fn knows(&self, _: &Endpoint) -> Result<bool> {
        Ok(false)
    }

    async fn remember(&self, _: &Endpoint) -> Result<()> {
        Ok(())
    }
}
