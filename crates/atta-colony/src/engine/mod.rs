//! The `engine` group: it decides, and holds nothing secret.

mod conductor;
mod gauges;
mod sweeper;
mod warden;

use std::sync::Arc;

use atta_bus::Lane;
use atta_flow::decide::EFFECTS_LANE;
use atta_flow::run::{Attempt, Run};
use atta_wire::{CANARY_TRACK, STABLE_TRACK};

use crate::DEFAULT_POOL;
use crate::supervise::Child;
use crate::worker::Worker;

pub(crate) fn children(worker: &Arc<Worker>) -> Vec<Child> {
    vec![
        Child::job("conductor", worker, |worker, _| conductor::run(worker)),
        Child::job("sweeper", worker, |worker, _| sweeper::run(worker)),
        Child::job("warden", worker, |worker, _| warden::run(worker)),
    ]
}

fn lane<'a>(worker: &Worker, run: &'a Run, attempt: &'a Attempt) -> Lane<'a> {
    let (name, repo) = (attempt.lane.as_str(), run.repo.as_str());
    match run.canary_workers && name != EFFECTS_LANE {
        // A person starts them, so on one machine they are not in the pool that a command has started.
        true => Lane {
            pool: if worker.settings.adopts { DEFAULT_POOL } else { &run.pool },
            track: CANARY_TRACK,
            name,
            repo,
        },
        false => Lane { pool: &run.pool, track: STABLE_TRACK, name, repo },
    }
}
