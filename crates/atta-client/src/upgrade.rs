//! Brings all steps to an end before an upgrade that cuts the old workers off from the broker.
//!
//! It uses only a pause and the recall of a lease, which workers of every version obey.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use atta_bus::{Bus, LeaseState, RunKey};
use atta_flow::model::AttemptNo;
use atta_warden::stops::{pause_for_upgrade, raise};
use atta_wire::State;
use tokio::time::{Instant, sleep};

use crate::clock::now;

const POLL: Duration = Duration::from_millis(500);
/// A worker that is asked for a step gets this long to store its changes.
const HAND_BACK: Duration = Duration::from_secs(45);
/// A worker may have taken an order just before the pause, and claim it just after the first look.
const QUIET_LOOKS: u32 = 2;

/// Pauses the colony until an engine starts. Running steps get `patience` to finish, and are then handed back with their
/// changes so far. Returns the number of steps whose workers did not answer.
pub async fn prepare(bus: &Bus, by: &str, reason: &str, patience: Duration) -> Result<usize> {
    let (began, mut running, mut cursor, mut quiet) = (Instant::now(), BTreeSet::new(), 0, 0);
    loop {
        // An engine that restarts meanwhile ends the pause.
        bus.update_stops(|stops| raise(stops, pause_for_upgrade(by, reason), now())).await?;
        for head in bus.log_heads(None, cursor).await? {
            cursor = cursor.max(head.sequence);
            running.extend((head.summary.state() == State::Running).then_some(head.key));
        }
        let held = held_attempts(bus, &running).await?;
        quiet = if held.is_empty() { quiet + 1 } else { 0 };
        if quiet == QUIET_LOOKS || began.elapsed() > patience.saturating_add(HAND_BACK) {
            return Ok(held.len());
        }
        for (run, attempt) in held.iter().filter(|_| began.elapsed() >= patience) {
            bus.recall(run, *attempt).await?;
        }
        sleep(POLL).await;
    }
}

async fn held_attempts(bus: &Bus, runs: &BTreeSet<RunKey>) -> Result<Vec<(RunKey, AttemptNo)>> {
    let mut held = Vec::new();
    for key in runs {
        let journal = bus.salvage(key.clone()).await?;
        for attempt in journal.run.iter().flat_map(|run| run.open_attempts()) {
            if matches!(bus.lease(&journal.key, attempt.number).await?, LeaseState::Held { .. }) {
                held.push((journal.key.clone(), attempt.number));
            }
        }
    }
    Ok(held)
}
