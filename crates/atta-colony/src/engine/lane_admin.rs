//! Creates the consumer of a lane for workers whose account may not.

use std::sync::Arc;

use atta_supervisor::activity::idle;

use crate::runtime::process::Process;

pub(super) async fn run(worker: Arc<Process>) -> anyhow::Result<()> {
    let mut requests = worker.bus.lane_requests().await?;
    loop {
        if let Err(error) = worker.bus.open_lane(idle(requests.next()).await?).await {
            tracing::warn!("cannot answer a request for a lane: {error:#}");
        }
    }
}
