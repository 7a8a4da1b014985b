//! What the engine's periodic actors share: when a repository is due, and how they tell runs of a change.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Bus, RunKey, Sender};
use atta_client::status::Queue;
use atta_flow::model::RepoName;
use atta_wire::{Input, Sweep, input};

use crate::runtime::process::Process;
pub(super) use crate::runtime::rounds::RECHECK;

pub(super) const TICK: Duration = Duration::from_secs(1);
pub(super) const QUIET_A_ROUND: usize = 2;

/// Returns the repositories that have runs or an edge, each with a number that grows when one of its runs changes.
pub(super) async fn repositories(worker: &Process, max_age: Duration) -> Result<BTreeMap<RepoName, u64>> {
    let mut repos = worker.shared_index().recent(&worker.bus, max_age).await?.repos().clone();
    for repo in worker.peers.repos() {
        repos.entry(repo).or_default();
    }
    Ok(repos)
}

/// Remembers since when each queue has had no worker.
#[derive(Default)]
pub(super) struct Unserved(BTreeMap<String, Instant>);

impl Unserved {
    /// Records the current queues, and returns those that have had no worker for longer than `limit`.
    pub fn longer_than<'a>(&mut self, limit: Duration, queues: &'a [Queue]) -> Vec<&'a Queue> {
        let unserved = || queues.iter().filter(|queue| !queue.served);
        self.0.retain(|name, _| unserved().any(|queue| queue.name == *name));
        unserved()
            .filter(|queue| self.0.entry(queue.name.clone()).or_insert_with(Instant::now).elapsed() > limit)
            .collect()
    }

    pub fn contains(&self, queue: &str) -> bool {
        self.0.contains_key(queue)
    }
}

pub(super) async fn send_sweep(bus: &Bus, key: &RunKey, sweep: Sweep) -> Result<()> {
    bus.send_input(Sender::Engine, key, &Input { kind: Some(input::Kind::Sweep(sweep)) }).await
}
