//! Gives a workspace's commands their proxy, and decides whose code it serves.

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use atta_bus::Bus;
use atta_config::Config;
use atta_flow::model::{CommitId, Micros, RepoName};
use atta_net::{Authority, Endpoint, Memory, Proxy, Refusal, Rules, Trust, Upstream};
use atta_packages::{Packages, StepRegistries};
use atta_sandbox::env::Env;
use atta_sandbox::{Network, Sandbox};

use crate::queue::attempt::ActiveAttempt;
use crate::queue::refusals::RefusalLog;

/// Every command finds its proxy at this port, and the reaper redirects it to the real one. So no saved set-up or build
/// cache holds a port that changes. The port is unassigned, and only root could listen on it.
const CONSTANT_PORT: u16 = 1007;

/// The closed network of one workspace. Its commands never run for two commits at once, so they share one proxy.
pub(crate) struct StepNetwork {
    pub proxy: Proxy,
    pub registries: Arc<StepRegistries>,
    base: CommitId,
    log: RefusalLog,
}

impl StepNetwork {
    /// Closes the network of the sandbox's commands. Returns `None` if the settings leave it open.
    pub async fn close(
        attempt: &ActiveAttempt,
        config: &Config,
        packages: &Arc<Packages>,
        sandbox: &mut Sandbox,
        scratch: &Path,
    ) -> Result<Option<Self>> {
        let hosts = &config.sandbox.hosts;
        if !sandbox.is_confined() || hosts.opens_everything() {
            return Ok(None);
        }
        let (step, registries) = (sandbox.step(), Arc::new(StepRegistries::new(packages.clone()).await));
        let proxy = Proxy::start(Rules {
            hosts: hosts.clone(),
            registries: registries.clone(),
            memory: Arc::new(Remembered { bus: attempt.worker.bus.clone(), repo: attempt.key.repo.clone() }),
            own_ports: Arc::new(move |address| step.owns(address)),
            upstream: Upstream::shared(),
        })?;
        let mut network = Network {
            ports: vec![proxy.address().port()],
            redirects: proxy.redirects().to_vec(),
            gate: Some(proxy.gate()),
        };
        let mut address = proxy.address();
        if cfg!(target_os = "linux") {
            network.redirects.push((CONSTANT_PORT, address.port()));
            address = (Ipv4Addr::LOCALHOST, CONSTANT_PORT).into();
        }
        let users: Env = std::env::vars_os().collect();
        let mut variables = atta_net::trust_variables(&Authority::shared()?.pem(), scratch, &users, !hosts.is_empty())?;
        variables.extend(atta_net::proxy_variables(address, &users));
        variables.extend(packages.tool_variables(address, &scratch.join(atta_net::BUNDLE))?);
        sandbox.close_network(network, variables);
        Ok(Some(Self { proxy, registries, base: attempt.base_commit(), log: attempt.refusals.clone() }))
    }

    /// Only the base's own commit is trusted. The base with a branch's tests laid over it is another commit.
    pub fn runs_code_of(&self, commit: &CommitId) {
        self.proxy.set_trust(if *commit == self.base { Trust::Base } else { Trust::Branch });
    }

    /// An agent is never trusted, even on the base.
    pub fn runs_an_agent(&self) {
        self.proxy.set_trust(Trust::Branch);
    }

    /// Records the refusals since the last call as those of `command`, and returns them.
    pub fn collect_refusals(&self, command: &str) -> Vec<Refusal> {
        self.log.collect(self.proxy.refusals(), command)
    }
}

impl Drop for StepNetwork {
    fn drop(&mut self) {
        self.collect_refusals("");
    }
}

struct Remembered {
    bus: Bus,
    repo: RepoName,
}

fn today() -> i64 {
    Micros(atta_client::now()).day()
}

#[async_trait::async_trait]
impl Memory for Remembered {
    async fn knows(&self, target: &Endpoint) -> Result<bool> {
        self.bus.use_download_host(&self.repo, &target.to_string(), today()).await
    }

    async fn remember(&self, target: &Endpoint) -> Result<()> {
        self.bus.remember_download_host(&self.repo, &target.to_string(), today()).await
    }
}
