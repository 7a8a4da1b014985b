//! An investigation: from a bug report to a report on its root cause.

mod brief;
mod evidence;
mod faults;
mod gates;
mod report;

use atta_screen::personal::Mask;
use atta_wire::{Case, Draft, Posting, Search, Task, Verdict};
pub(crate) use brief::narrow_down;
pub use evidence::{Place, cited};
pub(crate) use gates::{APPROVAL, check_report, is_bug, new_evidence, posting_choice, refusal_of_edit};
pub use report::file_name;
use schemars::JsonSchema;
use serde::Serialize;

use crate::run::{Run, Turn, Visit};

pub const FLOW: &str = "investigate";
/// Begins the name of a report's file.
pub const REPORT_PREFIX: &str = "investigation-";
const ANALYST: &str = "ticket-analyst";
const BUILDER: &str = "hypothesis-builder";
const FALSIFIER: &str = "falsifier";
const PLANNER: &str = "fix-planner";
const REPORTER: &str = "reporter";
const MOST_TERMS: usize = 8;
const MOST_MARKS: usize = 500;

/// Why the loop ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Survived,
    Rounds,
    NoNewEvidence,
    NotABug,
    Time,
    NeedsPerson,
    /// The run has halted, and can be resumed.
    Unfinished,
}

/// From the latest visit to a role of the loop on, since a person may have sent the run back into it.
fn last_stretch(run: &Run) -> &[Visit] {
    let in_loop = |visit: &Visit| !["", PLANNER, REPORTER].contains(&visit.turns[0].part.role.as_str());
    &run.visits[run.visits.iter().rposition(in_loop).unwrap_or(0)..]
}

impl Stop {
    pub fn of(run: &Run) -> Self {
        let mut causes = last_stretch(run).iter().filter_map(|visit| {
            Some(match (visit.outcome.as_deref().unwrap_or_default(), visit.turns[0].part.role.as_str()) {
                (_, REPORTER) => Self::Rounds,
                ("not_a_bug", _) => Self::NotABug,
                ("timeout", _) => Self::Time,
                ("ask" | "fail", role) if !role.is_empty() => Self::NeedsPerson,
                ("stale", _) => Self::NoNewEvidence,
                ("done", FALSIFIER) => Self::Survived,
                _ => return None,
            })
        });
        causes.next().unwrap_or(Self::Unfinished)
    }
}

/// It has survived, or time ran out before it was put to the test.
fn hypothesis_stands(run: &Run) -> bool {
    let last = last_stretch(run).first().filter(|visit| visit.turns[0].part.role == FALSIFIER);
    last.is_some_and(|visit| matches!(visit.outcome.as_deref(), Some("done" | "timeout")))
}

fn plan(run: &Run) -> Option<&Turn> {
    let mut turns = last_stretch(run).iter().flat_map(|visit| &visit.turns).filter(|turn| turn.part.role == PLANNER);
    turns.rfind(|turn| turn.result().is_some_and(|result| result.verdict() == Verdict::Done))
}

/// What there is to report when an agent or a budget halts the run before the reporter has finished.
pub(crate) fn interim(run: &Run) -> Option<Draft> {
    case(run).map(|_| report::draft(run, &[], 0, None))
}

pub fn case(run: &Run) -> Option<&Case> {
    run.task.case.as_ref()
}

pub fn is_dry(run: &Run) -> bool {
    case(run).is_some_and(|case| case.dry_run)
}

fn played<'a>(run: &'a Run, role: &'a str) -> impl DoubleEndedIterator<Item = &'a Turn> {
    run.turns().filter(move |turn| turn.part.role == role && turn.result().is_some())
}

fn strings(list: &serde_json::Value) -> Vec<String> {
    let items = list.as_array().into_iter().flatten().filter_map(|item| item.as_str());
    items.map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

/// For contacts, the ticket's people, and the names and addresses that the analyst has marked.
pub(crate) fn mask(run: &Run) -> Mask {
    let marked: Vec<String> =
        played(run, ANALYST).flat_map(|turn| strings(&turn.output()["personal"])).take(MOST_MARKS).collect();
    Mask::of(case(run).map_or(&[], |case| &case.people), &marked)
}

pub(crate) fn search(run: &Run) -> Option<Search> {
    let mut terms = strings(&played(run, ANALYST).next_back()?.output()["search_terms"]);
    terms.truncate(MOST_TERMS);
    Some(Search { ticket: Some(case(run)?.ticket.clone()?), terms }).filter(|search| !search.terms.is_empty())
}

/// The write, for the latest draft and what a person chose.
pub fn posting(run: &Run) -> Option<Posting> {
    let (draft, attach_only) = (run.draft.clone()?, run.replies.last().is_some_and(|reply| reply.choice == "attach"));
    Some(Posting {
        ticket: Some(case(run)?.ticket.clone()?),
        comment: if attach_only { String::new() } else { draft.comment },
        file_name: report::file_name(run),
        report: draft.report,
    })
}

/// `task`, masked as the investigation's was, with its cause and fix plan. `None` without a plan.
pub fn fix_task(run: &Run, mut task: Task) -> Option<Task> {
    let mask = plan(run).map(|_| mask(run))?;
    let hide = |task: &mut Task| {
        [&mut task.title, &mut task.body]
            .into_iter()
            .chain(&mut task.criteria)
            .for_each(|text| *text = mask.apply(text))
    };
    task.items.iter_mut().for_each(hide);
    hide(&mut task);
    Some(Task { body: format!("{}\n\n{}", task.body.trim_end(), report::for_fix(run)), case: None, ..task })
}
