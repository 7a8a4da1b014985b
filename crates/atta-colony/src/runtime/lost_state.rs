//! Notices that the broker has lost its state, or has gone back to an older one.
//!
//! The worker remembers on its disk how far the broker had come. If the broker is behind that, the worker raises a stop
//! that holds all steps and outside writes. Only a person's restore, or a new start, ends it. Each such change restarts
//! the worker, because its caches belong to the other state.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use atta_bus::Position;
use atta_supervisor::activity::sleep;
use atta_warden::stops::{self, Reason};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::process::Process;
use super::settings::{Group, Settings};

const TICK: Duration = Duration::from_secs(2);
/// A server that has just become a cluster's leader can be behind for a moment.
const LOOKS: u32 = 3;
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Seen {
    position: Position,
    is_lost: bool,
}

/// Returns what a worker that has `seen` something makes of the broker's present position.
fn compare(seen: Option<Seen>, now: Option<Position>) -> Option<Seen> {
    let Some(seen) = seen else { return now.map(|position| Seen { position, is_lost: false }) };
    let then = seen.position;
    let is_whole = |now: &Position| {
        let goes_on = now.generation == then.generation && now.logs >= then.logs && now.deposits >= then.deposits;
        now.generation > then.generation || (goes_on && !seen.is_lost)
    };
    Some(now.filter(is_whole).map_or(Seen { is_lost: true, ..seen }, |position| Seen { position, is_lost: false }))
}

pub(crate) struct StateGuard {
    /// A local colony has no file, because its store is on the same disk. Nor has a pool, which cannot ask.
    file: Option<PathBuf>,
    seen: tokio::sync::Mutex<Option<Seen>>,
    /// The broker's connection on which it last looked.
    connection: AtomicU64,
    is_lost: AtomicBool,
    pub restart: CancellationToken,
}

impl StateGuard {
    pub fn new(settings: &Settings) -> Self {
        let url = settings.broker_url.as_ref().filter(|_| settings.groups != [Group::Agents]);
        let file = url.map(|url| settings.dir.join(format!("seen-{:.12}.json", atta_wire::digest(url))));
        let seen = file.as_ref().and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
        let (connection, is_lost) = (u64::MAX.into(), false.into());
        Self { file, seen: seen.into(), connection, is_lost, restart: CancellationToken::new() }
    }

    pub fn is_on(&self) -> bool {
        self.file.is_some()
    }

    /// Returns what the last look showed.
    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    fn save(&self, seen: Option<Seen>) -> Result<()> {
        let Some((file, folder)) = self.file.as_ref().and_then(|file| Some((file, file.parent()?))) else {
            return Ok(());
        };
        let new = tempfile::NamedTempFile::new_in(folder)?;
        serde_json::to_writer(&new, &seen)?;
        Ok(new.persist(file).map(drop)?)
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_person_ends_a_loss() {
        let at = |generation, logs, deposits| Some(Position { generation, logs, deposits });
        let seen = compare(None, at(1, 9, 4));
        let is_lost = |seen, now| compare(seen, now).unwrap().is_lost;
        assert_eq!([at(1, 9, 4), at(1, 10, 5), at(2, 0, 0)].map(|now| is_lost(seen, now)), [false; 3]);
        assert_eq!([None, at(1, 8, 4), at(1, 20, 3), at(0, 20, 20)].map(|now| is_lost(seen, now)), [true; 4]);
        let lost = compare(seen, None);
        assert_eq!([at(1, 50, 50), at(2, 0, 0)].map(|now| is_lost(lost, now)), [true, false]);
    }
}
