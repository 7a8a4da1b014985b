//! Measures the broker's storage, and frees it on a schedule.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::Schedule;
use atta_client::storage;
use atta_supervisor::activity::{self, sleep};

use super::schedule::{RECHECK, TICK};
use crate::runtime::process::Process;
use crate::telemetry::gauges;

const EVERY: Duration = Duration::from_secs(6 * 3600);
/// A local colony's broker shares its disk with the worker.
const ON_LOW_DISK_EVERY: Duration = Duration::from_secs(600);
/// A change of `keep_transcripts` takes effect within this time.
const READ_LIMITS_EVERY: Duration = Duration::from_secs(60);
/// A pass reads every log. However short a repository's retention is, the next one waits this many times as long.
const REST: u32 = 20;

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let (bus, mut pause, mut rest_until) = (&worker.bus, 2 * TICK, Instant::now());
    loop {
        sleep(pause).await;
        let _working = activity::working("a pass");
        gauges::broker_bytes(bus.stream_bytes().await?);
        let keeps = storage::keeps(bus).await?;
        let is_low = worker.workers().iter().any(|one| !one.low_disk.is_empty());
        let every = keeps.values().copied().fold(if is_low { ON_LOW_DISK_EVERY } else { EVERY }, Duration::min);
        pause = if keeps.is_empty() { RECHECK } else { every.clamp(2 * TICK, READ_LIMITS_EVERY) };
        let began = Instant::now();
        if began >= rest_until && !bus.is_backing_up().await? && worker.is_due(&Schedule::retention(), every).await? {
            let freed = storage::free(bus, &keeps, false).await?;
            tracing::debug!("the broker's storage was freed: {freed:?}");
            rest_until = Instant::now() + began.elapsed() * REST;
        }
    }
}
