//! A sealed run belongs to an evaluation. No person takes part, nothing is written outside, and hidden tests judge it.

mod grades;
mod questions;

use atta_text::english;
use atta_wire::command::Action;
use atta_wire::{Limits, Problem, Resume, Seal};

pub use self::grades::{Ending, ending, sent_back};
pub(crate) use self::grades::{adjust_order, after_task_check, next_to_grade, note_on};
pub(crate) use self::questions::{own_reply, without_question};
use crate::definition::Effect;
use crate::model::{Halt, Progress, StepOutcome};
use crate::run::Run;

/// A set-up under test brings its own limits. Those that all runs share stay live.
pub fn limits(seal: &Seal, own: Limits, live: Limits) -> Limits {
    let Limits { day_usd, colony_day_usd, day_steps, .. } = live;
    Limits { run_usd: seal.usd, day_usd, colony_day_usd, day_steps, ..own }
}

/// Returns what a sealed run does in place of an effect that would read or write outside.
pub(crate) fn instead_of(effect: Effect) -> Option<Progress> {
    let outcome = match effect {
        Effect::Commit => return None,
        Effect::PullRequest => StepOutcome::Local,
        Effect::SearchTickets => StepOutcome::None,
        Effect::Ready | Effect::MergeBase | Effect::Ticket => StepOutcome::Done,
        Effect::FileTasks | Effect::FileIssue | Effect::PostReport => StepOutcome::Done,
    };
    Some(Progress::outcome(outcome, english!("eval.effect_skipped")))
}

/// A person's help would change the result. Until the run has ended, they may cancel it or let it go on.
pub(crate) fn check_command(run: &Run, action: Option<&Action>) -> Result<(), Problem> {
    let gives_no_help = action == Some(&Action::Resume(Resume::default())) || matches!(action, Some(Action::Cancel(_)));
    if run.header.seal.is_none() || (gives_no_help && run.status.halt().is_none_or(Halt::is_shared_stop)) {
        return Ok(());
    }
    Err(run.refusal(english!("eval.sealed"), english!("eval.sealed_hint")))
}
