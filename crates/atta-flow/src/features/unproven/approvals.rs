//! The approvals that all runs of a repository share.

use crate::model::check_results::proves;
use atta_wire::event::Kind as Event;
use atta_wire::report::Body;
use atta_wire::{Approvals, CheckResult, Input, Record, Report, input};

use crate::definition::PlannedCheck;
use crate::model::Job;
use crate::run::{RoundPart, Run};

fn is_baseline(run: &Run, report: &Report) -> bool {
    run.history.attempt(report.attempt.into()).is_some_and(|attempt| attempt.job == Job::Baseline)
}

/// A check that is left to CI never runs in full on the base, so a pass of its focused command there has to be enough.
fn passed_in_part(run: &Run, check: &CheckResult) -> bool {
    let ran_in_full = run.evidence.baseline.iter().flat_map(|base| &base.checks).any(|own| own.name == check.name);
    check.passed_on_base && !check.focus.is_empty() && !ran_in_full
}

/// Returns true if the decision on this input may read or change the approvals. Most inputs save that request.
pub fn consults_approvals(run: &Run, input: &Input) -> bool {
    if run.header.seal.is_some() {
        return false;
    }
    let report = if let Some(input::Kind::Report(report)) = &input.kind { Some(report) } else { None };
    let on_base = run.evidence.baseline.iter().flat_map(|base| &base.checks);
    let known = on_base.chain(run.history.parts().flat_map(RoundPart::checks));
    report.is_some_and(|report| {
        is_baseline(run, report) || report.checks().iter().any(|check| passed_in_part(run, check))
    }) || report.into_iter().flat_map(Report::checks).chain(known).any(CheckResult::is_unproven)
}

/// Brings a repository's approvals up to date with a record that `run` has just taken in.
///
/// An approval ends when its check passes on the base, or when the check's command changes.
pub fn update_approvals(approvals: &mut Approvals, run: &Run, record: &Record, planned: &[PlannedCheck]) {
    for event in record.events.iter().filter_map(|event| event.kind.as_ref()) {
        if let Event::Reported(report @ Report { body: Some(Body::Checks(base)), .. }) = event
            && is_baseline(run, report)
        {
            approvals.approvals.retain(|approval| {
                planned.iter().any(|check| check.is_covered_by(approval))
                    && !base.checks.iter().any(|check| check.name == approval.check && proves(check))
            });
        } else if let Event::Reported(report) = event {
            let passed =
                |name: &String| report.checks().iter().any(|check| check.name == *name && passed_in_part(run, check));
            approvals.approvals.retain(|approval| !passed(&approval.check));
        } else if let Event::Accepted(accepted) = event {
            approvals.approvals.retain(|known| accepted.approvals.iter().all(|new| new.check != known.check));
            approvals.approvals.extend_from_slice(&accepted.approvals);
        }
    }
}
