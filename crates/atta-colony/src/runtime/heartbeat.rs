//! This worker's heartbeat, and the roster that it keeps of the others'.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use atta_wire::{Presence, STABLE_TRACK};
use futures_util::StreamExt;
use tokio::time::{sleep, timeout};

use super::peers::{MOURNING, PERIOD};
use crate::runtime::lock::lock;
use crate::runtime::process::Process;
use crate::runtime::settings::Group;

impl Process {
    pub(crate) fn presence(&self) -> Presence {
        let (settings, takes_steps) = (&self.settings, self.settings.groups.contains(&Group::Agents));
        Presence {
            worker: self.id.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            pool: settings.pool.clone(),
            track: settings.track.clone(),
            groups: settings.groups.iter().map(|group| group.name().to_owned()).collect(),
            repos: settings
                .repositories
                .iter()
                .filter(|_| settings.groups.contains(&Group::Edge))
                .map(|repository| repository.name.clone())
                .collect(),
            listen: self.listens.get().cloned().unwrap_or_default(),
            started_at: self.started_at,
            actors: self.pulses.read(),
            draining: self.draining.is_cancelled(),
            gone: false,
            sent_at: atta_client::now(),
            low_disk: self.low_disk().filter(|_| takes_steps).unwrap_or_default(),
            lease_millis: settings.config.colony.lease().as_millis() as u64,
        }
    }
}

/// One message carries the pulse of each of the process's actors.
pub(crate) async fn beat(worker: Arc<Process>) -> Result<()> {
    loop {
        worker.bus.send_heartbeat(&worker.presence()).await?;
        sleep(PERIOD.min(worker.settings.config.colony.lease() / 4)).await;
    }
}

pub(crate) async fn answer_pings(worker: Arc<Process>) -> Result<()> {
    let settings = &worker.settings;
    let (stable, edge) = (settings.track == STABLE_TRACK, settings.groups.contains(&Group::Edge));
    let mut pings = worker.bus.pings(&settings.pool, stable, edge).await?;
    loop {
        let ping = pings.next().await?;
        worker.touch();
        ping.answer(&worker.presence()).await?;
    }
}

pub(crate) async fn listen(worker: Arc<Process>) -> Result<()> {
    let (bus, mut connections) = (&worker.bus, worker.bus.connections());
    let mut heartbeats = bus.heartbeats().await?;
    loop {
        let heard = timeout(PERIOD / 2, heartbeats.next())
            .await
            .ok()
            .map(|one| one.context("the connection to the broker was closed"))
            .transpose()?;
        let (roster, now) = (&mut *lock(&worker.roster), Instant::now());
        let unbroken = bus.connected() && std::mem::replace(&mut connections, bus.connections()) == connections;
        let since =
            roster.listening.filter(|(_, last)| unbroken && last.elapsed() < PERIOD).map_or(now, |(since, _)| since);
        roster.listening = Some((since, now));
        roster.heard.extend(heard.map(|presence| (presence.worker.clone(), (presence, now))));
        roster.heard.retain(|_, (presence, at)| !presence.gone && at.elapsed() < MOURNING);
    }
}
