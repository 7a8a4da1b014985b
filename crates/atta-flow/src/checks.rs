//! Judges a check against the same check on the base.

use std::collections::BTreeSet;

use atta_wire::{CheckResult, CheckStatus, ChecksResult};

use crate::junit::{Outcome, Tests};
use crate::text::some_of;

/// How launchers, whose exit status is that of a failed test, say that there was nothing to launch.
const NO_RUNNER: [&str; 7] = [
    ": No module named ",
    ": can't open file ",
    "Missing script: ",
    "*** No rule to make target",
    "error: no such command",
    "error: could not find `Cargo.toml`",
    "sh: 0: cannot open ",
];

/// What was seen of one run of a check.
pub struct Observed {
    /// An error says why the command did not come to its own end.
    pub exit: Result<i32, String>,
    /// If the check should write one.
    pub report: Option<Result<Tests, String>>,
}

/// Fills in the status of `check`, which has its output's tail. `base` is its result on the base; `None` when this is the base.
pub fn judge(mut check: CheckResult, observed: Observed, base: Option<&CheckResult>) -> CheckResult {
    let tests = observed.report.iter().flatten().flatten();
    let (failed, none_ran) = (
        tests.clone().filter(|test| *test.1 >= Outcome::Failed),
        tests.clone().all(|test| matches!(test.1, Outcome::Unloaded | Outcome::Skipped)),
    );
    let failed: Vec<String> = failed.map(|(name, _)| name.clone()).collect();
    let (status, detail) = match (observed.exit, observed.report) {
        (Err(cause), _) => (CheckStatus::Unrunnable, cause),
        (Ok(code @ (126 | 127)), _) => {
            (CheckStatus::Unrunnable, format!("a command was not found or cannot be run (exit status {code})"))
        }
        (Ok(1..), _)
            if NO_RUNNER.iter().any(|sign| {
                check.tail.lines().rev().take(8).any(|line| line.contains(sign) && !line.contains("Error: "))
            }) =>
        {
            (CheckStatus::Unrunnable, "its runner or script was not found".to_owned())
        }
        (Ok(0), Some(Err(cause))) => (CheckStatus::Unrunnable, cause),
        (Ok(code), Some(Err(cause))) => (CheckStatus::Unrunnable, format!("exit status {code}, and {cause}")),
        (Ok(_), _) if none_ran && !failed.is_empty() => {
            (CheckStatus::Unrunnable, format!("no test ran, since these did not load: {}", some_of(&failed)))
        }
        (Ok(_), _) if !failed.is_empty() => {
            check.itemised = true;
            let known: BTreeSet<&String> = base.iter().flat_map(|base| &base.failed_tests).collect();
            (check.inherited_tests, check.failed_tests) = failed.into_iter().partition(|test| known.contains(test));
            match check.failed_tests.as_slice() {
                [] => (
                    CheckStatus::Inherited,
                    format!("only tests that fail on the base too: {}", some_of(&check.inherited_tests)),
                ),
                tests => (CheckStatus::Failed, format!("failing: {}", some_of(tests))),
            }
        }
        (Ok(0), _) => (CheckStatus::Passed, String::new()),
        (Ok(_), _) if base.is_none() && check.tail.contains("atta: the sandbox denied") => {
            (CheckStatus::Unrunnable, "the sandbox denied it something".to_owned())
        }
        (Ok(code), _) if base.is_some_and(|base| base.status() == CheckStatus::Failed && !base.itemised) => (
            CheckStatus::Inherited,
            format!("exit status {code}; it fails on the base too, so it proves nothing about this change"),
        ),
        (Ok(code), _) => (CheckStatus::Failed, format!("exit status {code}")),
    };
    // It ran on the base, so the change is what broke it.
    check.set_status(if status == CheckStatus::Unrunnable && base.is_some() { CheckStatus::Failed } else { status });
    CheckResult { detail, ..check }
}

/// For a check that did not pass, given a fresh result on the base. `None` when the base has none of its tests.
pub fn rejudge(check: CheckResult, base: Option<&CheckResult>) -> CheckResult {
    let failed = check.itemised.then(|| {
        Ok(check
            .failed_tests
            .iter()
            .chain(&check.inherited_tests)
            .map(|test| (test.clone(), Outcome::Failed))
            .collect())
    });
    let mut result =
        judge(check, Observed { exit: Ok(1), report: failed }, Some(base.unwrap_or(&CheckResult::default())));
    if !result.itemised {
        let on_base = if result.status() == CheckStatus::Failed {
            "it does not on the base now"
        } else {
            "so it does on the base, so it proves nothing about this change"
        };
        result.detail = format!("it failed, and {on_base}");
    }
    result
}

/// What a failure and another run of the same check on the same commit come to.
pub fn after_retry(first: CheckResult, second: CheckResult) -> CheckResult {
    let again: BTreeSet<&String> = second.failed_tests.iter().collect();
    let (failed, flaky): (BTreeSet<&String>, BTreeSet<&String>) =
        first.failed_tests.iter().partition(|test| again.contains(test));
    let flaky = flaky.into_iter().chain(again.difference(&failed).copied()).chain(&first.flaky_tests);
    let flaky_tests: Vec<String> = flaky.collect::<BTreeSet<_>>().into_iter().cloned().collect();
    let failed_tests: Vec<String> = failed.into_iter().cloned().collect();
    let (status, detail) = match second.status() {
        CheckStatus::Unrunnable => return first,
        CheckStatus::Failed if !(first.itemised && second.itemised) => return first,
        CheckStatus::Failed if !failed_tests.is_empty() => {
            (CheckStatus::Failed, format!("failing: {}", some_of(&failed_tests)))
        }
        _ if flaky_tests.is_empty() => (CheckStatus::Flaky, "it failed, and then passed on the same commit".to_owned()),
        _ => (CheckStatus::Flaky, format!("both failed and passed on the same commit: {}", some_of(&flaky_tests))),
    };
    CheckResult { status: status.into(), detail, failed_tests, flaky_tests, ..first }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(exit: i32, failed: Option<&[&str]>, base: Option<&CheckResult>) -> CheckResult {
        let report = failed.map(|names| {
            Ok(names
                .iter()
                .map(|name| (name.to_string(), if *name == "file" { Outcome::Unloaded } else { Outcome::Failed }))
                .collect())
        });
        judge(CheckResult::default(), Observed { exit: Ok(exit), report }, base)
    }

    #[test]
    fn only_new_failures_are_blamed_on_the_change() {
        let base = seen(1, Some(&["old"]), None);
        assert_eq!(seen(1, Some(&["old"]), Some(&base)).status(), CheckStatus::Inherited);
        let worse = seen(1, Some(&["old", "new"]), Some(&base));
        assert_eq!((worse.status(), worse.failed_tests), (CheckStatus::Failed, vec!["new".to_owned()]));
        assert_eq!(seen(2, Some(&[]), Some(&base)).status(), CheckStatus::Failed, "a crash is not the old failure");
    }

    #[test]
    fn without_a_report_the_exit_status_decides() {
        let (red, green) = (seen(1, None, None), seen(0, None, None));
        assert_eq!(seen(1, None, Some(&red)).status(), CheckStatus::Inherited);
        assert_eq!(seen(1, None, Some(&green)).status(), CheckStatus::Failed);
        assert_eq!(seen(127, None, None).status(), CheckStatus::Unrunnable);
        assert_eq!(seen(2, Some(&["file"]), None).status(), CheckStatus::Unrunnable);
        assert_eq!(seen(127, None, Some(&red)).status(), CheckStatus::Failed);
    }

    #[test]
    fn only_what_fails_twice_is_a_failure() {
        let retried = |first, second: &[&str]| {
            let result = after_retry(seen(1, Some(first), None), seen(second.len() as i32, Some(second), None));
            (result.status(), result.failed_tests.join(" "), result.flaky_tests.join(" "))
        };
        assert_eq!(retried(&["a"], &[]), (CheckStatus::Flaky, "".into(), "a".into()));
        assert_eq!(retried(&["a"], &["b"]), (CheckStatus::Flaky, "".into(), "a b".into()));
        assert_eq!(retried(&["a", "b"], &["b"]), (CheckStatus::Failed, "b".into(), "a".into()));
        assert_eq!(after_retry(seen(1, None, None), seen(1, None, None)).status(), CheckStatus::Failed);
    }

    #[test]
    fn a_failed_test_counts_even_when_the_command_hides_it() {
        assert_eq!(seen(0, Some(&["a"]), Some(&seen(0, Some(&[]), None))).status(), CheckStatus::Failed);
    }
}
