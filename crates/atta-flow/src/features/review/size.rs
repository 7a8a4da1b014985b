//! Leaves out some reviewers of a task that its director has found small, for as long as the change stays small.

use atta_text::message;

use crate::definition::{RunPlan, Step};
use crate::model::Change;
use crate::run::{Round, RoundPart, Run};

/// A small change has at most this many changed lines and files, over all its rounds.
const MAX_LINES: u64 = 50;
const MAX_FILES: usize = 5;

/// Why a task that was found small gets the full review after all.
#[derive(Clone, Copy)]
enum Growth {
    Large,
    Sensitive,
    RemovesTests,
}

/// A role that has taken part once stays, because it has to see what came of its findings. A revision chooses its own
/// reviewers.
fn was_found_small(run: &Run, plan: &RunPlan) -> bool {
    let is_optional_in = |round: &Round, part: &RoundPart| {
        plan.flow.find(&round.path).is_some_and(|step| step.skip_if_small.contains(&part.role))
    };
    let had_full_review = |round: &Round| round.parts.iter().any(|part| !part.skipped && is_optional_in(round, part));
    // A role that writes may not choose its own review, and a new design replaces the earlier one.
    let mut designs = run.history.parts().filter(|part| !part.writes && !part.reviews && part.role_result().is_some());
    designs.next_back().is_some_and(|design| design.output()["size"] == "small")
        && run.dialogue.revision.is_none()
        && !run.history.rounds.iter().any(had_full_review)
}

fn growth(run: &Run) -> Option<Growth> {
    let extent = &run.work.extent;
    if extent.lines > MAX_LINES || extent.files.len() > MAX_FILES {
        Some(Growth::Large)
    } else if extent.is_sensitive {
        Some(Growth::Sensitive)
    } else {
        (!run.removed_tests().is_empty()).then_some(Growth::RemovesTests)
    }
}

pub(crate) fn skips(run: &Run, plan: &RunPlan, step: &Step, role: &str) -> bool {
    step.skip_if_small.iter().any(|own| own == role) && was_found_small(run, plan) && growth(run).is_none()
}

/// Tells people which roles are left out of `step`, or why none is.
pub(crate) fn note(run: &Run, plan: &RunPlan, step: &Step) -> Option<Change> {
    if step.skip_if_small.is_empty() || !was_found_small(run, plan) {
        return None;
    }
    let language = run.language();
    let why = match growth(run) {
        None => return Some(Change::Note(message!(language, "review.small_task", roles = step.skip_if_small))),
        Some(Growth::Large) => message!(language, "review.grew_large", lines = MAX_LINES, files = MAX_FILES),
        Some(Growth::Sensitive) => message!(language, "review.grew_sensitive"),
        Some(Growth::RemovesTests) => message!(language, "review.revision_removes_tests"),
    };
    Some(Change::Note(message!(language, "review.not_small_after_all", why)))
}
