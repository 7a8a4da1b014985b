//! What a triage run judges, and the integrator's latest answer.

use atta_wire::HotLocation;

use crate::run::{RoundPart, Run};

pub(super) fn judgement(run: &Run) -> Option<&RoundPart> {
    run.history.parts().rfind(|part| part.output()["class"].is_string())
}

/// Returns the location that the run judges. It is empty for a run that is not a triage run.
pub fn of(run: &Run) -> HotLocation {
    run.task().hot_location().cloned().unwrap_or_default()
}
