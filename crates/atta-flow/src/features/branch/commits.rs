//! The orders for the branch, and what commits on it mean for the run.

use atta_wire::{BranchOrder, FailureKind, State};

use super::text;
use crate::definition::{Builtin, RunPlan};
use crate::model::Change;
use crate::run::{Attempt, Position, Run};

/// Returns the fields that all orders for the edge share.
pub(crate) fn order(run: &Run, attempt: &Attempt) -> BranchOrder {
    let earlier = run.history.attempts_before(attempt).filter(|other| other.job == attempt.job);
    let failures = Vec::from_iter(earlier.map_while(Attempt::failure));
    BranchOrder {
        branch: run.work.branch.clone(),
        former: run.work.former_branches.clone(),
        cleared: run.work.cleared.iter().cloned().collect(),
        pull: run.pull.latest.as_ref().map_or(0, |pull| pull.number),
        ticket: run.heard_ticket().cloned(),
        pull_ended: run.pull.has_ended(),
        failures: failures.len() as u32,
        was_refused: failures.first().is_some_and(|last| last.kind() == FailureKind::ForgeRefused),
        ..BranchOrder::default()
    }
}

/// Returns true if the run is about to present its work to people, or to end as done.
pub(crate) fn is_delivering(run: &Run, plan: &RunPlan) -> bool {
    match &run.status.position {
        Position::End(end) => end.state == State::Done && !run.pull.has_ended(),
        Position::Before(step) => {
            matches!(plan.flow.builtin_at(step), Some(Builtin::Effect(effect)) if effect.offers_work())
        }
        Position::Inside => false,
    }
}

/// A person's commits have not been checked or reviewed, so the run goes back to the flow's `reenter` step.
pub(crate) fn after_new_commits(run: &Run, plan: &RunPlan) -> Option<Change> {
    let reenter = plan.flow.reenter.as_deref()?;
    let is_past_it = run.step().is_none_or(|step| plan.flow.reachable(reenter).contains(step.outermost()));
    // A person who has just chosen the step knew the branch as it is, but not what is pushed to it later.
    let was_steered = run.history.recent.steered && run.history.recent_attempts().len() == 1;
    let has_work = run.history.rounds.iter().any(|round| round.path == reenter) || !run.items.finished.is_empty();
    (has_work && (!run.work.conflicts.is_empty() || (is_past_it && !was_steered))).then(|| Change::go_to(reenter))
}

/// Tells a writing role that its commit goes on top of earlier ones.
pub(crate) fn commit_message_advice(run: &Run) -> Option<String> {
    (run.work.parent().commit != run.work.base.commit).then(text::earlier_work_is_committed)
}
