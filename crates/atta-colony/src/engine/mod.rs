//! The `engine` group. It makes all decisions, and holds no credential.

mod canary;
mod clerk;
mod conductor;
mod inputs;
mod lane_admin;
mod lanes;
mod monitor;
mod reservations;
mod retention;
mod schedule;
mod set_aside;
mod stops;
mod sweeper;

use std::sync::Arc;

use atta_supervisor::Child;

use crate::runtime::process::Process;

pub(crate) fn children(worker: &Arc<Process>) -> Vec<Child> {
    vec![
        Child::essential("conductor", worker, |worker, _| inputs::run(worker)),
        Child::essential("sweeper", worker, |worker, _| sweeper::run(worker)),
        Child::essential("clerk", worker, |worker, _| clerk::run(worker)),
        Child::helper("warden", worker, |worker, _| stops::run(worker)),
        Child::helper("canary", worker, |worker, _| canary::run(worker)),
        Child::helper("retention", worker, |worker, _| retention::run(worker)),
        Child::helper("reservations", worker, |worker, _| reservations::run(worker)),
        Child::helper("gauges", worker, |worker, _| monitor::run(worker)),
        Child::helper("lanes", worker, |worker, _| lane_admin::run(worker)),
    ]
}
