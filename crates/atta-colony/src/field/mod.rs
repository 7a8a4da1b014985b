//! The `field` group. It runs the observers, computes the field from the deposits, and answers questions about it.

mod flood;
mod repo_field;
mod schedule;
mod server;

use std::sync::Arc;

use atta_client::Repository;
use atta_supervisor::Child;
use atta_wire::STABLE_TRACK;

use crate::runtime::process::Process;

pub(crate) fn children(worker: &Arc<Process>) -> Vec<Child> {
    // A canary worker must not change the field.
    if worker.settings.track != STABLE_TRACK {
        return Vec::new();
    }
    let server = server::Server::new(worker);
    vec![
        Child::essential("keeper", &server, server::Server::serve),
        Child::helper("upkeep", &server, |server, _| server.keep_up()),
    ]
}

pub(crate) fn children_for_repository(worker: &Arc<Process>, repository: &Repository) -> Vec<Child> {
    let with = (worker.clone(), repository.clone());
    let observers =
        Child::helper("observers", &with, |(worker, repository), scope| schedule::run(worker, repository, scope));
    Vec::from_iter((!worker.settings.background).then_some(observers))
}
