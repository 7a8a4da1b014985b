//! The other workers, as their heartbeats show them.
//!
//! Silence is timed on this process's own clock, and only while this process could have heard a heartbeat.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use atta_bus::Bus;
use atta_flow::model::RepoName;
use atta_supervisor::activity::idle;
use atta_wire::Presence;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::time::timeout;

/// The longest time between two heartbeats.
pub(super) const PERIOD: Duration = Duration::from_secs(2);
const SHORTEST_SILENCE: Duration = Duration::from_secs(5);
/// A silent worker is reported for this long.
pub(crate) const FORGET_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Peers(Mutex<State>);

#[derive(Default)]
struct State {
    heard: BTreeMap<String, (Presence, Instant)>,
    /// The start and the latest moment of the time in which this process has listened without a break.
    listening: Option<(Instant, Instant)>,
}

pub(crate) struct Workers {
    pub live: Vec<Presence>,
    /// The workers whose heartbeats stopped without a goodbye.
    pub silent: Vec<Presence>,
    /// True if this process has listened for long enough to know that a worker is absent.
    pub is_sure: bool,
}

impl Peers {
    /// Returns the repositories that the known workers serve as an edge.
    pub fn repos(&self) -> Vec<RepoName> {
        self.0.lock().heard.values().flat_map(|(worker, _)| worker.repos.iter().map(RepoName::from)).collect()
    }

    pub fn read(&self) -> Workers {
        let state = self.0.lock();
        let is_sure =
            state.listening.is_some_and(|(since, last)| since.elapsed() > SHORTEST_SILENCE && last.elapsed() < PERIOD);
        let mut workers = Workers { live: Vec::new(), silent: Vec::new(), is_sure };
        for (worker, at) in state.heard.values() {
            let is_silent = is_sure && at.elapsed() >= Duration::from_millis(worker.lease_millis).max(SHORTEST_SILENCE);
            if is_silent { &mut workers.silent } else { &mut workers.live }.push(worker.clone());
        }
        workers
    }
}

pub(crate) async fn listen(bus: &Bus, peers: &Peers) -> Result<()> {
    let (mut heartbeats, mut connections) = (bus.heartbeats().await?, bus.connections());
    loop {
        let heard = idle(timeout(PERIOD / 2, heartbeats.next())).await.ok();
        let heard = heard.map(|one| one.context("the connection to the broker was closed")).transpose()?;
        let (state, now) = (&mut *peers.0.lock(), Instant::now());
        let unbroken = bus.connected() && std::mem::replace(&mut connections, bus.connections()) == connections;
        let since =
            state.listening.filter(|(_, last)| unbroken && last.elapsed() < PERIOD).map_or(now, |(since, _)| since);
        state.listening = Some((since, now));
        state.heard.extend(heard.map(|presence| (presence.worker.clone(), (presence, now))));
        state.heard.retain(|_, (presence, at)| !presence.gone && at.elapsed() < FORGET_AFTER);
    }
}
