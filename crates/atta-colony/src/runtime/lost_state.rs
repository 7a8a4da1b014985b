//! Notices that the broker has lost its state, or has gone back to an older one.
//!
//! The worker remembers on its disk how far the broker had come. If the broker is behind that, the worker raises a stop
//! that holds all steps and outside writes. Only a person's restore, or a new start, ends it. Each such change restarts
//! the worker, because its caches belong to the other state.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use atta_supervisor::activity::sleep;
use atta_warden::stops::{self, Reason};

use super::process::Process;
use super::settings::Group;
use super::state_guard::{Seen, compare};

const TICK: Duration = Duration::from_secs(2);
/// A server that has just become a cluster's leader can be behind for a moment.
const LOOKS: u32 = 3;
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

impl Process {
    /// Ask this before a write. It looks again if the broker has been away since the last look.
    pub(crate) async fn has_lost_state(&self) -> Result<bool> {
        if self.guard.is_on() && self.guard.connection.load(Ordering::Relaxed) != self.bus.connections() {
            look(self).await?;
        }
        Ok(self.guard.is_lost())
    }

    /// Returns true if the worker has stopped in order to start again.
    pub fn must_restart(&self) -> bool {
        self.guard.restart.is_cancelled()
    }
}

pub(crate) async fn watch(worker: Arc<Process>) -> Result<()> {
    loop {
        if worker.bus.connected()
            && let Err(error) = look(&worker).await
        {
            tracing::warn!("the broker's state could not be checked: {error:#}");
        }
        sleep(TICK).await;
    }
}

async fn look(worker: &Process) -> Result<()> {
    let (guard, bus) = (&worker.guard, &worker.bus);
    let mut seen = guard.seen.lock().await;
    let (connection, was_lost) = (bus.connections(), seen.is_some_and(|seen| seen.is_lost));
    let mut position = bus.position().await?;
    for _ in 1..LOOKS {
        if !was_lost && compare(*seen, position).is_some_and(|now| now.is_lost) {
            guard.is_lost.store(true, Ordering::Relaxed);
            tokio::time::sleep(BETWEEN_LOOKS).await;
            position = bus.position().await?;
        }
    }
    let (now, is_first) = (compare(*seen, position), guard.connection.load(Ordering::Relaxed) == u64::MAX);
    let before = std::mem::replace(&mut *seen, now);
    let is_lost = now.is_some_and(|now| now.is_lost);
    let is_saved = now == before
        || guard.save(now).inspect_err(|error| tracing::warn!("cannot note the broker's state: {error:#}")).is_ok();
    let generation = |seen: Option<Seen>| seen.map(|seen| seen.position.generation);
    let has_changed = is_lost != was_lost || generation(now) != generation(before);
    if is_lost && (is_first || !was_lost) {
        tracing::error!("{}", stops::state_lost().message);
    }
    guard.is_lost.fetch_or(is_lost || (has_changed && !is_first), Ordering::Relaxed);
    let is_ours = |stop: &atta_wire::Stop| Reason::of(stop) == Reason::StateLost;
    let update = |known: &mut atta_wire::Stops| {
        match (is_lost, was_lost) {
            (true, _) => stops::raise(known, stops::state_lost(), atta_client::now()),
            // This worker may have raised the stop again just after a person cleared it.
            (false, true) => known.stops.retain(|stop| !is_ours(stop)),
            (false, false) => {}
        }
        known.stops.iter().any(is_ours)
    };
    let is_stopped = if position.is_some() { bus.update_stops(update).await } else { Ok(true) };
    // An engine that starts creates the missing streams. Until then, no stop can be stored.
    let must_create = position.is_none() && worker.settings.runs(Group::Engine);
    if !is_first && is_saved && ((has_changed && position.is_some()) || must_create) {
        guard.restart.cancel();
    }
    guard.is_lost.store(is_stopped? || guard.restart.is_cancelled(), Ordering::Relaxed);
    guard.connection.store(connection, Ordering::Relaxed);
    Ok(())
}
