//! Reacts to news about the pull request.

use atta_text::english;
use atta_wire::write::Kind;
use atta_wire::{CiState, Pull, PullState, State};

use super::next_action::{NextAction, next_action, next_action_without_approval};
use crate::definition::{Builtin, Context, RunPlan};
use crate::model::{Change, Halt, HaltReason, Question, StepOutcome, StepPath};
use crate::run::Run;

pub(super) fn is_wait_step(plan: &RunPlan, path: &StepPath) -> bool {
    plan.flow.builtin_at(path) == Some(&Builtin::Wait)
}

/// Returns true if the run is in a `wait` step, and not about to halt.
pub(crate) fn is_watching(run: &Run, plan: &RunPlan) -> bool {
    !run.status.is_finishing() && run.current_round().is_some_and(|round| is_wait_step(plan, &round.path))
}

pub(crate) fn is_news(run: &Run, pull: &Pull) -> bool {
    run.pull.latest.as_ref().is_some_and(|known| known.number == pull.number && known != pull)
}

/// The pull request is still open.
pub(crate) fn after_change(run: &Run, context: &Context) -> Vec<Change> {
    let (plan, now) = (context.plan, context.now);
    let Some(halt) = run.status.halt() else {
        return Vec::from_iter((run.status.sleep().is_some() && is_watching(run, plan)).then(|| Change::wake(false)));
    };
    if halt.question() == Some(Question::Ci) {
        // The run continues by itself if the cause of its question has gone.
        let still_asks = matches!(next_action_without_approval(run, plan, now), NextAction::Ask(_));
        return Vec::from_iter((!still_asks).then(Change::reopen));
    }
    let was_delivered = halt.state == State::Done && halt.reason == HaltReason::Completed;
    match run.history.rounds.iter().rfind(|round| is_wait_step(plan, &round.path)) {
        Some(round) if was_delivered && needs_work(run, context) => {
            vec![Change::reopen(), Change::go_to(round.path.clone())]
        }
        Some(_) | None => Vec::new(),
    }
}

/// A run that waits for its pull request would wait forever if the forge does not let atta read it.
pub(crate) fn after_refusal(run: &Run, plan: &RunPlan, refusal: &str) -> Vec<Change> {
    let is_blind = !refusal.is_empty() && is_watching(run, plan) && run.status.sleep().is_some();
    let halt = || Halt::new(State::Stopped, HaltReason::ForgeRefused, english!("halt.pull_unreadable", refusal));
    Vec::from_iter(is_blind.then(|| Change::replace_halt(halt())))
}

/// Returns true if a pull request that was ready now has a failure, a conflict or a bot's finding.
fn needs_work(run: &Run, context: &Context) -> bool {
    let has_problem = |pull: &Pull| {
        pull.ci.iter().any(|check| check.state() == CiState::Failed && !check.inherited)
            || pull.mergeable == Some(false)
            || pull.findings.iter().any(|comment| run.outbox.awaits_reply(comment))
    };
    match next_action(run, context.plan, context.now) {
        NextAction::Finish(judged, _) => [StepOutcome::Fix, StepOutcome::Conflict].contains(&StepOutcome::of(&judged)),
        NextAction::Write(writes) => writes.iter().any(|write| matches!(write.kind, Kind::Rerun(_))),
        NextAction::Adopt => run.pull.latest.as_ref().is_some_and(has_problem),
        NextAction::Sleep(_) | NextAction::Ask(_) => false,
    }
}

/// A merge or a close ends the run, wherever it is. A `wait` step has outcomes of its own for both.
pub(crate) fn after_end(run: &Run, plan: &RunPlan) -> Vec<Change> {
    let Some(halt) = forced_ending(run) else { return Vec::new() };
    if run.status.halt().is_some() {
        vec![Change::reopen_briefly(), Change::replace_halt(halt)]
    } else if !is_watching(run, plan) {
        vec![Change::replace_halt(halt)]
    } else {
        Vec::from_iter(run.status.sleep().map(|_| Change::wake(true)))
    }
}

/// Returns the halt of a run whose pull request has been merged or closed.
pub(crate) fn forced_ending(run: &Run) -> Option<Halt> {
    let pull = run.pull.latest.as_ref()?;
    let lacks_work = pull.head != run.work.head.commit && run.work.is_unpublished();

    match pull.state() {
        PullState::Merged => Some(Halt::new(State::Done, HaltReason::Merged, english!("halt.merged", lacks_work))),
        PullState::Closed => Some(Halt::new(State::Cancelled, HaltReason::Closed, english!("halt.closed"))),
        PullState::Open | PullState::Unspecified => None,
    }
}
