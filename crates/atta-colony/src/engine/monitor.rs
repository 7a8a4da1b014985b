//! Sets the gauges that describe the whole colony, and logs its stops.

use std::sync::Arc;

use anyhow::Result;
use atta_bus::Schedule;
use atta_client::status::queues;
use atta_supervisor::activity::sleep;
use atta_warden::stops::same;
use atta_wire::Stop;

use super::schedule::{RECHECK, TICK};
use crate::runtime::process::Process;
use crate::telemetry::gauges::{Gauges, last_backup};

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let (bus, mut gauges, mut logged) = (&worker.bus, Gauges::default(), Vec::new());
    // The first heartbeats arrive in this time.
    sleep(TICK).await;
    loop {
        let (index, workers) = (worker.shared_index().recent(bus, TICK).await?, worker.workers());
        let stops = bus.stops().await?.stops;
        gauges.colony(&index, &queues(bus, &index, &workers).await?, &workers, &stops);
        drop(index);
        last_backup(bus.time(&Schedule::backed_up()).await?);
        log_changes(&logged, &stops);
        logged = stops;
        sleep(RECHECK).await;
    }
}

fn log_changes(before: &[Stop], now: &[Stop]) {
    let is_in = |stop: &Stop, list: &[Stop]| list.iter().any(|other| same(stop, other));
    for Stop { repo, reason, subject, message, .. } in now.iter().filter(|stop| !is_in(stop, before)) {
        tracing::warn!(repo, reason, subject, "there is a stop: {message}");
    }
    for Stop { repo, reason, subject, .. } in before.iter().filter(|stop| !is_in(stop, now)) {
        tracing::info!(repo, reason, subject, "a stop has cleared");
    }
}
