//! Chooses the lane for an attempt's order.

use atta_bus::Lane;
use atta_client::DEFAULT_POOL;
use atta_flow::model::LaneName;
use atta_flow::run::{Attempt, Run};
use atta_wire::{CANARY_TRACK, STABLE_TRACK};

use crate::runtime::process::Process;

pub(super) fn lane<'a>(worker: &Process, run: &'a Run, attempt: &'a Attempt) -> Lane<'a> {
    let on_canary = run.placement.canary_workers && attempt.lane != LaneName::Effects;
    let pool = match worker.settings.adopts {
        // On one machine, a person starts the canary's workers, and a command the others.
        true if on_canary => DEFAULT_POOL,
        false if !attempt.pool.is_empty() => &attempt.pool,
        _ => &run.placement.pool,
    };
    Lane {
        pool: Some(pool),
        track: if on_canary { CANARY_TRACK } else { STABLE_TRACK },
        name: attempt.lane.as_str(),
        repo: Some(&run.header.repo),
    }
}
