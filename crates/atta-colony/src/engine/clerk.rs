//! Runs the clerk, which acts in the broker for the pools that have accounts of their own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::{QUERY_TIMEOUT, Terms};
use atta_flow::model::ReleaseId;
use atta_supervisor::activity::idle;
use atta_wire::Order;
use atta_wire::order::Work;

use crate::queue::attempt::longest_step;
use crate::runtime::process::Process;

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let bus = worker.bus.clone();
    idle(bus.serve_pools(Box::new(move |order| Box::pin(terms(worker.clone(), order))))).await
}

/// No other kind of work is an observer's, so a new kind gets no observer's rights.
async fn terms(worker: Arc<Process>, order: Order) -> Terms {
    let Some(Work::Role(brief)) = &order.work else {
        let observes = matches!(&order.work, Some(Work::Checks(checks)) if !checks.observer.is_empty());
        return Terms { observes, ..Terms::default() };
    };
    let release = worker.release(&ReleaseId::from(&order.release)).await.ok();
    let role = release.as_ref().and_then(|release| release.roles.get(&brief.role));
    let setup = release.as_ref().and_then(|release| release.config.checks.setup()?.timeout);
    let timeout = Duration::from_millis(order.timeout_millis).max(setup.unwrap_or_default());
    // A session reserves its money before it fetches the repository.
    Terms { observes: role.is_some_and(|role| role.observes), longest: longest_step(timeout) + QUERY_TIMEOUT }
}
