//! Runs the clerk, which acts in the broker for the pools that have accounts of their own.

use std::sync::Arc;

use anyhow::Result;
use atta_flow::model::ReleaseId;
use atta_supervisor::activity::idle;
use atta_wire::Order;
use atta_wire::order::Work;

use crate::runtime::process::Process;

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let bus = worker.bus.clone();
    idle(bus.serve_pools(Box::new(move |order| Box::pin(observes(worker.clone(), order))))).await
}

/// No other kind of work is an observer's, so a new kind gets no observer's rights.
async fn observes(worker: Arc<Process>, order: Order) -> bool {
    if let Some(Work::Role(brief)) = &order.work {
        let release = worker.release(&ReleaseId::from(&order.release)).await;
        return release.is_ok_and(|release| release.roles.get(&brief.role).is_some_and(|role| role.observes));
    }
    matches!(&order.work, Some(Work::Checks(checks)) if !checks.observer.is_empty())
}
