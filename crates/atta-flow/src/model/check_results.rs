//! What the results of checks mean, once each check has been judged.

use atta_text::{english, some_of};
use atta_wire::{CheckResult, CheckStatus, ChecksResult, Unproven};

/// Returns true if a check with this status holds the work back. A status that this version does not know does.
pub(crate) fn blocks(status: CheckStatus) -> bool {
    match status {
        CheckStatus::Passed | CheckStatus::Inherited | CheckStatus::Flaky | CheckStatus::Skipped => false,
        CheckStatus::Failed | CheckStatus::Unrunnable | CheckStatus::Unspecified => true,
    }
}

pub fn passed(result: &ChecksResult) -> bool {
    !result.checks.iter().any(|check| blocks(check.status()))
}

/// Returns true if the check passed, and that pass says something about the code.
pub(crate) fn proves(check: &CheckResult) -> bool {
    [CheckStatus::Passed, CheckStatus::Flaky].contains(&check.status()) && !check.is_unproven()
}

pub fn unrunnable(result: &ChecksResult) -> Option<&CheckResult> {
    result.checks.iter().find(|check| check.status() == CheckStatus::Unrunnable)
}

/// Returns true if this result on the base makes a run wait before any change exists.
pub fn makes_a_run_wait(on_base: &CheckResult) -> bool {
    match on_base.unproven() {
        Unproven::NoReport | Unproven::StoppedEarly | Unproven::Denied => true,
        // The change may bring the first test that passes.
        Unproven::NothingPassed | Unproven::Unspecified => false,
    }
}

pub fn summary(result: &ChecksResult) -> String {
    let line = |check: &CheckResult| {
        let focus = (!check.focus.is_empty()).then(|| english!("check.focus", focus = some_of(&check.focus)));
        let details: Vec<String> =
            focus.into_iter().chain((!check.detail.is_empty()).then(|| check.detail.clone())).collect();
        let details = if details.is_empty() { String::new() } else { format!(" ({})", details.join("; ")) };
        format!("{}: {}{details}", check.name, check.status().word())
    };
    if result.checks.is_empty() {
        english!("check.none")
    } else {
        result.checks.iter().map(line).collect::<Vec<_>>().join("; ")
    }
}
