//! The `field` group: it runs the observers, folds the deposits and answers questions about them.

mod keeper;
mod kept;
mod schedule;

use std::sync::Arc;

use crate::supervise::Child;
use crate::worker::Worker;

pub(crate) fn children(worker: &Arc<Worker>) -> Vec<Child> {
    let observers = (!worker.settings.background).then(|| Child::job("observers", worker, schedule::run));
    [Child::job("keeper", worker, keeper::run)].into_iter().chain(observers).collect()
}
