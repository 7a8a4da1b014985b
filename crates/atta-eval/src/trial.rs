//! Reads the result of one trial from its run.

use atta_flow::features::sealed::{Ending, ending};
use atta_flow::model::{HaltReason, Job};
use atta_flow::run::{Attempt, Run};
use atta_flow::view::Breakdown;
use atta_text::english;
use atta_wire::{Flaw, State};
use serde::Serialize;

use crate::plan::Trial;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Resolved,
    Unresolved,
    /// The machine, the provider or the task failed. The trial counts for no set-up.
    Fault,
    #[default]
    Unfinished,
}

impl Outcome {
    /// Returns `None` unless the hidden tests have judged the trial.
    pub fn score(self) -> Option<f64> {
        match self {
            Self::Resolved => Some(1.0),
            Self::Unresolved => Some(0.0),
            Self::Fault | Self::Unfinished => None,
        }
    }
}

/// Scripts rely on these names.
#[derive(Debug, Clone, Default, Serialize)]
pub struct TrialResult {
    pub instance_id: String,
    pub repeat: u32,
    /// This is `None` if the trial has not started.
    pub run: Option<String>,
    pub outcome: Outcome,
    pub resolved: bool,
    pub detail: String,
    /// How the run itself ended.
    pub state: Option<String>,
    pub reason: Option<String>,
    /// atta said that the work is done.
    #[serde(skip)]
    pub is_done: bool,
    pub usd: Option<f64>,
    pub sessions: usize,
    pub seconds: f64,
    pub questions: usize,
}

fn judge(trial: &Trial, run: &Run) -> (Outcome, String) {
    let Some(halt) = run.status.halt() else { return (Outcome::Unfinished, english!("eval.still_running")) };
    let had_less = run.header.seal.as_ref().is_some_and(|seal| seal.usd < trial.of_setup().trial_usd);
    match (ending(halt), run.grading.grades.get(&run.work.head.tree)) {
        (Ending::Unfinished, _) => (Outcome::Unfinished, halt.message.clone()),
        (Ending::Fault, _) => (Outcome::Fault, halt.message.clone()),
        (Ending::Final, _) if had_less && halt.reason == HaltReason::RunUsd => {
            (Outcome::Unfinished, english!("eval.cut_short"))
        }
        (Ending::Final, Some(grade)) if grade.flaw() != Flaw::Unspecified => (Outcome::Fault, grade.detail.clone()),
        (Ending::Final, Some(_)) if !run.work.changed() => (Outcome::Unresolved, english!("eval.no_change")),
        (Ending::Final, Some(grade)) if grade.resolved => (Outcome::Resolved, grade.detail.clone()),
        (Ending::Final, Some(grade)) => (Outcome::Unresolved, grade.detail.clone()),
        (Ending::Final, None) => {
            let failure = run.history.attempts.iter().rfind(|own| own.job == Job::Grade).and_then(Attempt::failure);
            (Outcome::Fault, failure.map_or(&halt.message, |failure| &failure.message).clone())
        }
    }
}

impl TrialResult {
    pub fn of(trial: &Trial, run: Option<&Run>) -> Self {
        let named = Self { instance_id: trial.of_task().instance_id.clone(), repeat: trial.repeat, ..Self::default() };
        let Some(run) = run else { return Self { detail: english!("eval.not_started"), ..named } };
        let ((outcome, detail), usage) = (judge(trial, run), Breakdown::of([run]).total);
        Self {
            run: Some(run.header.id.to_string()),
            outcome,
            resolved: outcome == Outcome::Resolved,
            detail,
            state: Some(run.state().word()),
            reason: run.status.halt().map(|halt| halt.reason.to_string()),
            is_done: run.state() == State::Done,
            usd: usage.usd,
            sessions: usage.attempts,
            seconds: run.status.updated_at.since(run.header.created_at).as_secs_f64(),
            questions: run.answers(),
            ..named
        }
    }
}
