//! The `field` group: it runs the observers, folds the deposits and answers questions about them.

mod flood;
mod keeper;
mod kept;
mod schedule;

use std::sync::Arc;

use crate::supervise::Child;
use crate::worker::Worker;

pub(crate) fn children(worker: &Arc<Worker>) -> Vec<Child> {
    let observers = (!worker.settings.background).then(|| Child::job("observers", worker, schedule::run));
    // A canary has no say in the field.
    let keeper = (worker.settings.track == atta_wire::STABLE_TRACK).then(|| Child::job("keeper", worker, keeper::run));
    keeper.into_iter().chain(observers).collect()
}
