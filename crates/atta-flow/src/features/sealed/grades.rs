//! Decides which states of the work the hidden tests judge. The task itself is checked before any agent is paid.

use atta_wire::{Checkpoint, Flaw, Order, Report, State};

use crate::model::{Change, Halt, HaltReason, StepOutcome};
use crate::run::{Round, Run};

/// Each grade runs the tests once, so only this many states that were sent back get one.
const MOST_EARLIER: usize = 10;

/// What a halt means for an evaluation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    /// The set-up has done what it could, so its work counts as it is.
    Final,
    /// The machine, the provider or the task failed, which says nothing about the set-up.
    Fault,
    Unfinished,
}

pub fn ending(halt: &Halt) -> Ending {
    use HaltReason as R;
    let faults = [
        R::SetupFailed,
        R::SetupSecrets,
        R::CheckUnrunnable,
        R::AgentUnavailable,
        R::Credential,
        R::NoSandbox,
        R::ProviderError,
        R::InternalError,
        R::WorkerLost,
    ];
    if halt.reason == R::Cancelled || halt.state == State::Waiting || halt.is_shared_stop() {
        Ending::Unfinished
    } else if faults.contains(&halt.reason) {
        Ending::Fault
    } else {
        Ending::Final
    }
}

/// Returns the rounds that sent written work back.
pub fn sent_back(run: &Run) -> impl Iterator<Item = &Round> {
    let rounds = run.history.rounds.iter().skip_while(|round| !round.has_writer());
    rounds.filter(|round| matches!(round.outcome, Some(StepOutcome::Reject | StepOutcome::Fail)))
}

pub(crate) fn next_to_grade(run: &Run) -> Option<Checkpoint> {
    run.header.seal.as_ref().filter(|seal| !seal.hidden.is_empty())?;
    let grading = &run.grading;
    match (run.status.pending_halt(), grading.grades.get(&run.work.base.tree)) {
        (None, None) => Some(run.work.base.checkpoint()),
        (Some(halt), Some(_)) if ending(halt) == Ending::Final => {
            let earlier = sent_back(run).filter_map(|round| grading.checkpoints.get(&round.tree));
            let mut all = [&run.work.head].into_iter().chain(earlier.take(MOST_EARLIER));
            all.find(|work| !grading.grades.contains_key(&work.tree)).cloned()
        }
        (None, Some(_)) | (Some(_), _) => None,
    }
}

/// Ends a candidate's run, and a run whose task could judge nothing.
pub(crate) fn after_task_check(run: &Run) -> Option<Change> {
    let (seal, grade) = (run.header.seal.as_ref()?, run.grading.grades.get(&run.work.base.tree)?);
    if grade.flaw() != Flaw::Unspecified {
        return Some(Change::Halt(Halt::new(State::Failed, HaltReason::CheckUnrunnable, &grade.detail)));
    }
    seal.is_candidate.then(|| Change::Halt(Halt::new(State::Done, HaltReason::Completed, &grade.detail)))
}

/// The run shows the verdict on its last work as a note.
pub(crate) fn note_on(run: &Run, report: &Report) -> Option<Change> {
    let grade = report.grade.as_ref().filter(|grade| run.work.changed() && grade.tree == run.work.head.tree)?;
    Some(Change::Note(grade.detail.clone()))
}

/// Gives a grade's order the work to judge and the judge's release. No other order names the hidden tests.
pub(crate) fn adjust_order(run: &Run, order: &mut Order) {
    order.release = run.header.seal.as_ref().map(|seal| seal.judge.clone()).unwrap_or_default();
    (order.head, order.parent, order.seal) = (next_to_grade(run), None, run.header.seal.clone());
}
