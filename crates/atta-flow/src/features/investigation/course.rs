//! How an investigation has gone so far.

use atta_screen::personal::Mask;
use atta_wire::Verdict;
use schemars::JsonSchema;
use serde::Serialize;

use super::roles::{ANALYST, FALSIFIER, PLANNER, REPORTER};
use crate::model::StepOutcome;
use crate::run::{Round, RoundPart, Run};

pub const FLOW: &str = "investigate";
/// The name of a report's file begins with this.
pub const REPORT_PREFIX: &str = "investigation-";
/// At most this many of the names and addresses that the analyst marks are masked.
const MAX_MARKS: usize = 500;

/// Why the loop of hypotheses ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Survived,
    Rounds,
    NoNewEvidence,
    NotABug,
    Time,
    NeedsPerson,
    /// The run has halted, and can be resumed.
    Unfinished,
}

/// Returns the rounds from the loop's last one on. Earlier ones do not count, since a person may have sent the run back.
pub(super) fn last_rounds(run: &Run) -> &[Round] {
    let rounds = &run.history.rounds;
    &rounds[rounds.iter().rposition(|round| !["", PLANNER, REPORTER].contains(&round.role())).unwrap_or(0)..]
}

impl Ending {
    pub fn of(run: &Run) -> Self {
        let ending = |round: &Round| {
            Some(match (&round.outcome, round.role()) {
                (_, REPORTER) => Self::Rounds,
                (Some(StepOutcome::NotABug), _) => Self::NotABug,
                (Some(StepOutcome::Timeout), _) => Self::Time,
                (Some(StepOutcome::Ask | StepOutcome::Fail), role) if !role.is_empty() => Self::NeedsPerson,
                (Some(StepOutcome::Stale), _) => Self::NoNewEvidence,
                (Some(StepOutcome::Done), FALSIFIER) => Self::Survived,
                _ => return None,
            })
        };
        last_rounds(run).iter().find_map(ending).unwrap_or(Self::Unfinished)
    }
}

/// Returns true if the last hypothesis has survived the falsifier, or time ran out before it was tested.
pub(super) fn hypothesis_stands(run: &Run) -> bool {
    let last = last_rounds(run).first().filter(|round| round.role() == FALSIFIER);
    last.is_some_and(|round| matches!(round.outcome, Some(StepOutcome::Done | StepOutcome::Timeout)))
}

/// Returns the fix planner's result for the last hypothesis.
pub(super) fn plan(run: &Run) -> Option<&RoundPart> {
    let mut parts = last_rounds(run).iter().flat_map(|round| &round.parts);
    parts.rfind(|part| part.role == PLANNER && part.has_verdict(Verdict::Done))
}

/// Returns true if the investigation must write nothing to the tracker or to chat.
pub fn is_dry(run: &Run) -> bool {
    run.task().bug_report().is_some_and(|report| report.dry_run)
}

/// Returns the parts in which this role had a result.
pub(super) fn played<'a>(run: &'a Run, role: &'a str) -> impl DoubleEndedIterator<Item = &'a RoundPart> {
    run.history.parts().filter(move |part| part.role == role && part.role_result().is_some())
}

/// Returns the strings of a JSON array that are not blank.
pub(super) fn strings(list: &serde_json::Value) -> Vec<String> {
    let items = list.as_array().into_iter().flatten().filter_map(|item| item.as_str());
    items.map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

/// The mask hides contact details, the ticket's people, and the names and addresses that the analyst has marked.
pub(crate) fn mask(run: &Run) -> Mask {
    let marked: Vec<String> =
        played(run, ANALYST).flat_map(|part| strings(&part.output()["personal"])).take(MAX_MARKS).collect();
    Mask::of(run.task().bug_report().map_or(&[], |report| &report.people), &marked)
}
