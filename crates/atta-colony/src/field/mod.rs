//! The `field` group: it runs the observers, folds the deposits and answers questions about them.

mod flood;
mod repo_field;
mod schedule;
mod server;

use std::sync::Arc;

use crate::runtime::process::Process;
use crate::runtime::supervisor::Child;

pub(crate) fn children(worker: &Arc<Process>) -> Vec<Child> {
    // A canary has no say in the field.
    Vec::from_iter(
        (worker.settings.track == atta_wire::STABLE_TRACK).then(|| Child::job("keeper", worker, server::run)),
    )
}

pub(crate) fn children_for_repository(worker: &Arc<Process>, repository: &atta_client::Repository) -> Vec<Child> {
    Vec::from_iter((!worker.settings.background).then(|| {
        Child::job("observers", &(worker.clone(), repository.clone()), |(worker, repository), scope| {
            schedule::run(worker, repository, scope)
        })
    }))
}
