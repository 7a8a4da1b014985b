//! The `engine` group: it decides, and holds nothing secret.

mod conductor;
mod sweeper;

use std::sync::Arc;

use atta_bus::Lane;
use atta_flow::run::{Attempt, Run};

use crate::supervise::Child;
use crate::worker::Worker;

pub(crate) fn children(worker: &Arc<Worker>) -> Vec<Child> {
    vec![
        Child::job("conductor", worker, |worker, _| conductor::run(worker)),
        Child::job("sweeper", worker, |worker, _| sweeper::run(worker)),
    ]
}

fn lane<'a>(run: &'a Run, attempt: &'a Attempt) -> Lane<'a> {
    Lane { pool: &run.pool, track: &run.track, name: &attempt.lane, repo: &run.repo }
}
