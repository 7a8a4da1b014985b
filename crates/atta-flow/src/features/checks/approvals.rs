//! A person's word that runs of a repository may end as done, although a check proves nothing.

use atta_wire::event::Kind as Event;
use atta_wire::report::Body;
use atta_wire::{Approval, Approvals, CheckResult, Input, Job, Record, Report, input};

use super::reference::proves;
use crate::run::{Run, Turn};

/// A check of the release that a run has pinned.
#[derive(Debug, Clone)]
pub struct PlannedCheck {
    pub name: String,
    /// The focused command, if there is one, is on a second line.
    pub command: String,
    /// Some step of the flow runs it.
    pub in_flow: bool,
    /// Only changes to some files concern it.
    pub selective: bool,
}

impl PlannedCheck {
    pub(crate) fn is_covered_by(&self, approval: &Approval) -> bool {
        approval.check == self.name && approval.command == self.command
    }
}

fn is_baseline(run: &Run, report: &Report) -> bool {
    run.attempt(report.attempt).is_some_and(|attempt| attempt.job == Job::Baseline)
}

/// Whether the decision on this input may read or change the repository's approvals. Most need no such request.
pub fn consults_approvals(run: &Run, input: &Input) -> bool {
    let reported = match &input.kind {
        Some(input::Kind::Report(report)) if is_baseline(run, report) => return true,
        Some(input::Kind::Report(report)) => report.checks(),
        _ => &[],
    };
    let on_base = run.baseline.iter().flat_map(|base| &base.checks);
    let mut results = reported.iter().chain(on_base).chain(run.turns().flat_map(Turn::checks));
    results.any(CheckResult::is_unproven) || reported.iter().any(|check| passed_in_part(run, check))
}

/// A check that is left to CI never runs whole on the base, so a pass of its focused command there must do.
fn passed_in_part(run: &Run, check: &CheckResult) -> bool {
    let ran_whole = run.baseline.iter().flat_map(|base| &base.checks).any(|own| own.name == check.name);
    check.passed_on_base && !check.focus.is_empty() && !ran_whole
}

/// Brings a repository's approvals up to date with a record that `run` has just taken in.
pub fn update_approvals(approvals: &mut Approvals, run: &Run, record: &Record, planned: &[PlannedCheck]) {
    for event in record.events.iter().filter_map(|event| event.kind.as_ref()) {
        match event {
            Event::Reported(report) if is_baseline(run, report) => {
                let Some(Body::Checks(base)) = &report.body else { continue };
                approvals.approvals.retain(|approval| {
                    planned.iter().any(|check| check.is_covered_by(approval))
                        && !base.checks.iter().any(|check| check.name == approval.check && proves(check))
                });
            }
            Event::Reported(report) => {
                let passed = |approval: &Approval| {
                    report.checks().iter().any(|check| check.name == approval.check && passed_in_part(run, check))
                };
                approvals.approvals.retain(|approval| !passed(approval));
            }
            Event::Accepted(accepted) => {
                approvals.approvals.retain(|known| accepted.approvals.iter().all(|new| new.check != known.check));
                approvals.approvals.extend_from_slice(&accepted.approvals);
            }
            _ => {}
        }
    }
}
