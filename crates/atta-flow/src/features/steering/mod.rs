//! A steer: what a person tells a run without being asked. It binds the role that is at work, and all later ones.

use atta_text::english;
use atta_wire::event::Kind as Event;
use atta_wire::{Command, Failure, FailureKind, Problem, Report, State, Steered};

use crate::definition::{Builtin, Effect, RunPlan};
use crate::model::{Change, StepPath};
use crate::run::{Position, Run};

/// A lease carries its attempt's steers, so all of a run's must fit into one message.
const MOST_BYTES: usize = 8 << 10;
const MOST_STEERS: usize = 50;

/// A run that waits or has stopped keeps the steer for when it continues.
pub(crate) fn take(run: &Run, command: &Command, text: &str) -> Result<Change, Problem> {
    let (id, text) = (&run.header.id, text.trim());
    let has_ended = match run.state() {
        State::Done | State::Cancelled => true,
        State::Running | State::Waiting | State::Stopped | State::Failed | State::Unspecified => false,
    };
    if text.is_empty() {
        Err(Problem::new(english!("steering.empty"), english!("steering.empty_hint", id)))
    } else if text.len() > MOST_BYTES {
        Err(Problem::new(english!("steering.too_long", kib = MOST_BYTES >> 10), english!("steering.too_long_hint")))
    } else if has_ended {
        let hint = english!("steering.ended_hint", id, is_done = run.state() == State::Done);
        Err(run.refusal(english!("steering.ended", state = run.state().word()), hint))
    } else if run.steers.count() >= MOST_STEERS {
        Err(run.refusal(english!("steering.too_many", most = MOST_STEERS), english!("steering.too_many_hint")))
    } else {
        let steered =
            Steered { by: command.by.clone(), text: text.to_owned(), private: command.private, via: command.via };
        Ok(Change::Record(Event::Steered(steered)))
    }
}

/// Returns the failure that replaces a role's result, if its session has ended without a steer that came meanwhile.
pub(crate) fn missed(run: &Run, report: &Report) -> Option<Failure> {
    report.role_result()?;
    let is_missed = run.steers.are_missed_by(report);
    is_missed.then(|| Failure::new(FailureKind::Steered, english!("steering.starts_again")))
}

/// Sends the work back to its writer, if the run is about to deliver it and no role has seen the last steer.
pub(crate) fn before_delivery(run: &Run, plan: &RunPlan) -> Option<Change> {
    let delivers = match &run.status.position {
        Position::End(end) => end.state == State::Done && !run.pull.has_ended(),
        Position::Before(path) => matches!(
            plan.flow.find(path)?.builtin()?,
            Builtin::Wait | Builtin::Effect(Effect::Commit | Effect::PullRequest | Effect::Ready)
        ),
        Position::Inside => false,
    };
    if !(run.steers.is_unseen && delivers) {
        return None;
    }
    // A finished work item is never opened again.
    let writer = run.last_writing_step().filter(|step| step.item() == run.item());
    let reenter = plan.flow.reenter.as_ref().filter(|_| run.item().is_none()).map(StepPath::from);
    // Only a step with a role ends the search for a reader.
    let has_role = |path: &StepPath| {
        plan.flow.find(path).is_some_and(|step| step.actions().iter().any(|action| action.role().is_some()))
    };
    writer.or(reenter).filter(has_role).map(Change::go_to)
}

/// Says that a run is done although no role has seen its last steer.
pub(crate) fn note_if_unseen(run: &Run) -> Option<Change> {
    let is_done = run.status.pending_halt().is_some_and(|halt| halt.state == State::Done);
    (is_done && run.steers.is_unseen).then(|| Change::Note(english!("steering.unseen")))
}
