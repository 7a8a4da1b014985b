//! The `field` group: it runs the observers, folds the deposits and answers questions about them.

mod flood;
mod keeper;
mod kept;
mod schedule;

use std::sync::Arc;

use crate::supervise::Child;
use crate::worker::Worker;

pub(crate) fn children(worker: &Arc<Worker>) -> Vec<Child> {
    // A canary has no say in the field.
    Vec::from_iter(
        (worker.settings.track == atta_wire::STABLE_TRACK).then(|| Child::job("keeper", worker, keeper::run)),
    )
}

pub(crate) fn children_for_repository(worker: &Arc<Worker>) -> Vec<Child> {
    Vec::from_iter((!worker.settings.background).then(|| Child::job("observers", worker, schedule::run)))
}
