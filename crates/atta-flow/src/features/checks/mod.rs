//! The one rule that judges a check, in every flow: by what the same command gave without the change.

mod approvals;
mod judge;
mod outcomes;
mod reference;
mod removal;
mod varying;

use atta_text::some_of;
use atta_wire::{CheckResult, CheckStatus, ChecksResult};

pub use self::approvals::{PlannedCheck, consults_approvals, update_approvals};
pub use self::judge::{Doubt, Judgement, Standard, Try, judge};
pub use self::outcomes::Tests;
pub(crate) use self::outcomes::{endings, first_of_name};
pub use self::reference::Reference;

pub fn passed(result: &ChecksResult) -> bool {
    let fails = |status| matches!(status, CheckStatus::Failed | CheckStatus::Unrunnable | CheckStatus::Unspecified);
    !result.checks.iter().any(|check| fails(check.status()))
}

pub fn unrunnable(result: &ChecksResult) -> Option<&CheckResult> {
    result.checks.iter().find(|check| check.status() == CheckStatus::Unrunnable)
}

pub fn summary(result: &ChecksResult) -> String {
    let line = |check: &CheckResult| {
        let focus = (!check.focus.is_empty()).then(|| format!("only for {}", some_of(&check.focus)));
        let remarks: Vec<String> =
            focus.into_iter().chain((!check.detail.is_empty()).then(|| check.detail.clone())).collect();
        let remarks = if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join("; ")) };
        format!("{}: {}{remarks}", check.name, check.status().word())
    };
    if result.checks.is_empty() {
        "no check ran".to_owned()
    } else {
        result.checks.iter().map(line).collect::<Vec<_>>().join("; ")
    }
}
