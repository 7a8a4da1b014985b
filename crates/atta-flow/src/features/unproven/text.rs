//! The question and the notes about checks that prove nothing or did not run.

use atta_text::message;
use atta_wire::{Approval, CheckResult, Unproven};

use crate::definition::PlannedCheck;
use crate::run::Run;

/// How a check falls short of a full run on the final work.
#[derive(Clone, Copy)]
pub(super) enum Gap {
    NeverRan,
    RanOnEarlierWork,
    RanForSomeFiles,
    LeftToCi,
}

pub(super) fn question(run: &Run, unproven: &[(&PlannedCheck, &CheckResult)]) -> String {
    let checks = unproven.iter().map(|(check, result)| (&check.name, &result.detail, remedy(run, result.unproven())));
    message!(run.language(), "unproven.question", checks = Vec::from_iter(checks))
}

fn remedy(run: &Run, cause: Unproven) -> String {
    match cause {
        Unproven::NoReport => message!(run.language(), "unproven.no_report"),
        Unproven::StoppedEarly => message!(run.language(), "unproven.stopped_early"),
        Unproven::Denied => message!(run.language(), "unproven.denied"),
        Unproven::NothingPassed | Unproven::Unspecified => message!(run.language(), "unproven.nothing_passed"),
    }
}

pub(super) fn accepted(run: &Run, Approval { check, by, .. }: &Approval) -> String {
    message!(run.language(), "unproven.accepted", check, by)
}

pub(super) fn gap(run: &Run, check: &str, gap: Gap) -> String {
    match gap {
        Gap::NeverRan => message!(run.language(), "unproven.never_ran", check),
        Gap::RanOnEarlierWork => message!(run.language(), "unproven.ran_on_earlier_work", check),
        Gap::RanForSomeFiles => message!(run.language(), "unproven.ran_for_some_files", check),
        Gap::LeftToCi => message!(run.language(), "unproven.left_to_ci", check),
    }
}

pub(super) fn no_check_is_configured(run: &Run) -> String {
    message!(run.language(), "unproven.no_check")
}
