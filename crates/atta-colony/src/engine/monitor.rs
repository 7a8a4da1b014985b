//! Sets the gauges that describe the whole colony.

use std::sync::Arc;

use anyhow::Result;
use atta_client::status::queues;
use atta_supervisor::activity::sleep;

use super::schedule::{RECHECK, TICK};
use crate::runtime::process::Process;
use crate::telemetry::gauges::Gauges;

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let (bus, mut gauges) = (&worker.bus, Gauges::default());
    // The first heartbeats arrive in this time.
    sleep(TICK).await;
    loop {
        let (index, workers) = (worker.shared_index().recent(bus, TICK).await?, worker.workers());
        gauges.colony(&index, &queues(bus, &index, &workers).await?, &workers, &bus.stops().await?.stops);
        drop(index);
        sleep(RECHECK).await;
    }
}
