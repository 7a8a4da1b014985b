//! A change that atta could not commit stays open until a later commit holds it, or a person gives it up.

mod text;

use atta_wire::Verdict;

use super::branch::is_delivering;
use crate::definition::RunPlan;
use crate::model::{Change, Halt, HaltReason};
use crate::run::{Attempt, AttemptStatus, Run};

/// The question comes as soon as the role is done, before checks and reviewers look at half of its change.
pub(super) fn question(run: &Run, plan: &RunPlan) -> Option<Change> {
    let has_written = |attempt: &Attempt| {
        attempt.status == AttemptStatus::Succeeded
            && run.history.part_of(attempt).is_some_and(|part| part.writes && part.has_verdict(Verdict::Done))
    };
    let is_due = !run.work.uncommitted.is_empty()
        && (is_delivering(run, plan) || run.history.recent_attempts().iter().any(has_written));
    is_due.then(|| {
        Change::Halt(Halt::asking(HaltReason::Uncommitted, text::question(run), &["approve"]).with_text_answer(true))
    })
}
