//! Decides whether the work is pushed now, and whether the run has a pull request to write to.

use atta_wire::State;

use crate::definition::{Builtin, Effect, RunPlan};
use crate::model::Halt;
use crate::run::{Position, Run};

pub(crate) struct Publication {
    pub push: bool,
    /// The pull request is open, or the next publish opens it.
    pub has_pull: bool,
    /// The pull request's description and hand-overs are brought up to date now.
    pub updates_pull: bool,
}

impl Publication {
    pub fn of(run: &Run, plan: &RunPlan) -> Self {
        let builtin = run.current_round().and_then(|round| plan.flow.builtin_at(&round.path));
        let offering = builtin == Some(&Builtin::Effect(Effect::PullRequest));
        let between_steps = matches!(run.status.position, Position::Before(_));
        let (finishing, was_ready) = (run.status.is_finishing(), run.outbox.was_ready());
        // Once a pull request is ready, people may merge it at any time. From then on it gets only reviewed work.
        let early = plan.publishing.forge.as_ref().is_some_and(|rules| rules.early)
            && plan.flow.has_effect(Effect::PullRequest)
            && !plan.flow.has_work_items()
            && !was_ready;
        let is_time = offering || (early && between_steps) || (finishing && !was_ready);
        let push = is_time && may_push(run) && (run.item().is_none() || needs_side_branch(run));
        let opens = (early || offering) && run.work.changed() && (push || run.work.published.is_some());
        let has_pull = plan.publishing.forge.is_some() && (run.pull.latest.is_some() || opens) && !run.pull.has_ended();
        Self { push, has_pull, updates_pull: has_pull && (between_steps || offering || finishing || was_ready) }
    }
}

fn may_push(run: &Run) -> bool {
    run.work.is_unpublished()
        && run.work.concerns().is_empty()
        && run.work.conflicts.is_empty()
        && !run.history.recent.adoption_due
        && !run.pull.has_ended()
}

/// Returns true if the run is about to end inside a work item, with work that no side branch holds yet.
fn needs_side_branch(run: &Run) -> bool {
    let keeps_work =
        |halt: &Halt| halt.state != State::Waiting && (halt.state != State::Done || !run.items.finished.is_empty());
    run.status.pending_halt().is_some_and(keeps_work)
        && run.work.side_branch.as_ref().is_none_or(|side| side.commit != run.work.head.commit)
}

/// Returns the branch for an unfinished item. The run's own branch gets only finished items, and is never rewritten.
pub(crate) fn side_branch(run: &Run) -> Option<String> {
    run.item().map(|_| format!("{}-wip{}", run.work.branch, run.status.halts + 1))
}
