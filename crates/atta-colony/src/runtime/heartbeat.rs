//! Tells the colony about this worker: in regular heartbeats, and in answers to pings.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_supervisor::activity::{idle, sleep};
use atta_wire::{Presence, STABLE_TRACK};

use super::peers::PERIOD;
use super::process::Process;
use super::settings::Group;

fn presence(worker: &Process) -> Presence {
    let settings = &worker.settings;
    let served = settings.repositories.iter().filter(|_| settings.runs(Group::Edge));
    Presence {
        worker: worker.id.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        pid: std::process::id(),
        host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
        pool: settings.pool.clone(),
        track: settings.track.clone(),
        groups: settings.groups.iter().map(|group| group.name().to_owned()).collect(),
        repos: served.map(|repository| repository.name.to_string()).collect(),
        listen: worker.listens.get().cloned().unwrap_or_default(),
        started_at: worker.started_at,
        actors: worker.actors.actors(),
        steps: worker.agent_steps.len() as u32,
        draining: worker.draining.is_cancelled(),
        gone: false,
        sent_at: atta_client::now(),
        low_disk: worker.low_disk().unwrap_or_default(),
        lease_millis: settings.config.colony.lease().as_millis() as u64,
        relayed: false,
        roster: Vec::new(),
    }
}

/// Sends the heartbeats. One message carries the state of all actors of the process.
pub(crate) async fn beat(worker: Arc<Process>) -> Result<()> {
    loop {
        worker.bus.send_heartbeat(&presence(&worker)).await?;
        sleep(PERIOD.min(worker.settings.config.colony.lease() / 4)).await;
    }
}

pub(crate) async fn answer_pings(worker: Arc<Process>) -> Result<()> {
    let settings = &worker.settings;
    let mut pings =
        worker.bus.pings(&settings.pool, settings.track == STABLE_TRACK, settings.runs(Group::Edge)).await?;
    loop {
        let ping = idle(pings.next()).await?;
        worker.touch();
        let mut answers = vec![presence(&worker)];
        if ping.is_roll_call() && settings.runs(Group::Engine) {
            let peers = worker.peers.read();
            if peers.is_sure {
                answers[0].roster = peers.live.iter().map(|peer| peer.worker.clone()).collect();
            }
            answers.extend(peers.live.into_iter().filter(|peer| peer.relayed));
        }
        for answer in answers {
            // Any pool may ping an edge, so a bad ping must not end this actor.
            if let Err(error) = ping.answer(&answer).await {
                tracing::debug!("cannot answer a ping: {error:#}");
            }
        }
    }
}

/// Sends the last heartbeat. Without it, the other workers would report this one as dead.
pub(crate) async fn say_goodbye(worker: &Process) {
    let last = Presence { gone: true, ..presence(worker) };
    let send = async { worker.bus.send_heartbeat(&last).await.and(worker.bus.flush().await) };
    let _ = tokio::time::timeout(Duration::from_secs(1), send).await;
}
