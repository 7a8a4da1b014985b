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

async fn observes(worker: Arc<Process>, order: Order) -> bool {
    match &order.work {
        Some(Work::Role(brief)) => {
            let release = worker.release(&ReleaseId::from(&order.release)).await;
            release.is_ok_and(|release| release.roles.get(&brief.role).is_some_and(|role| role.observes))
        }
        Some(Work::Checks(checks)) => !checks.observer.is_empty(),
        Some(Work::Evidence(_) | Work::Publish(_) | Work::Adopt(_) | Work::Notify(_) | Work::Merge(_)) | None => false,
    }
}
