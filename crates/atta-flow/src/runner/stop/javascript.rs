//! Detects early stops of Jest, Vitest, Mocha and `node --test`.

use std::collections::BTreeSet;

use atta_text::english;

use super::execution::{Execution, number};
use crate::runner::Outcome;
use crate::runner::commands::RUNNERS;
use crate::runner::name::SCRIPT;

atta_text::patterns! {
    flags "m";
    JEST = r"^Test Suites: (?<counts>.*?)(?:[0-9]+ of )?(?<total>[0-9]+) total$";
    VITEST_FILES = r"^ Test Files  (?<counts>.*)\((?<total>[0-9]+)\)$";
    VITEST_TESTS = r"^      Tests  (?<counts>.*)\((?<total>[0-9]+)\)$";
    /// A dependency named "bail" does not match, because its version is in quotes.
    BAIL_SETTING = r#"^(?:(?:[^/#\n]|/[^/\n])*[{, \t])?["']?bail["']? *: *([[:word:]!]+)|^(--bail|-b)\r?$"#;
    VITEST_ERRORS = r"^      Tests  .*\n(.*\n)?     Errors  [0-9]+ errors?$";
    /// Node prints its version after an uncaught error.
    NODE_CRASH = r"^(# )?Node\.js v[0-9.]+$";
    NODE_FAILURE = r"^test at .*\n✖ (.*?)(?: \([0-9.]+ms\))?$";
}

const CAN_BAIL: [&str; 4] = ["mocha", "_mocha", "jest", "vitest"];

/// Reads the last summary. Returns the number of files or tests that it accounts for, the total, and whether any were
/// skipped.
fn summary_counts(summary: &regex::Regex, output: &str) -> Option<(usize, usize, bool)> {
    let last = summary.captures_iter(output).last()?;
    let counts = last["counts"].split(' ').filter_map(|word| word.parse().ok());
    Some((counts.fold(0, usize::saturating_add), number(&last["total"]), last["counts"].contains("skipped")))
}

pub fn stopped(execution: &Execution) -> Option<String> {
    let summaries = [(&JEST, "Jest", "files"), (&VITEST_FILES, "Vitest", "files"), (&VITEST_TESTS, "Vitest", "tests")];
    let mut started = execution.commands.running(&RUNNERS).peekable();
    if started.peek().is_some() && execution.commands.running(&CAN_BAIL).next().is_none() {
        return None;
    }
    summaries.into_iter().find_map(|(summary, runner, unit)| {
        let (ran, total, _) = summary_counts(summary, execution.output)?;
        (ran < total).then(|| english!("runner.ran_only_some", runner, ran, total, unit))
    })
}

/// Finds failures that are missing from the report, so that a known failure cannot hide them. Node omits a failure of a
/// test that has subtests, or of a suite's `after` hook. Vitest omits unhandled errors.
pub fn unreported_failure(execution: &Execution) -> Option<String> {
    let last_summary =
        VITEST_FILES.find_iter(execution.output).last().map_or("", |summary| &execution.output[summary.end()..]);
    if VITEST_ERRORS.is_match(last_summary) {
        return Some(english!("runner.vitest_unhandled_error"));
    }
    let (_, list) = execution.output.rsplit_once("\n✖ failing tests:\n")?;
    let suites: BTreeSet<&str> = execution.cases.iter().flat_map(|(name, _)| name.rsplit("::").skip(2)).collect();
    let reported: BTreeSet<&str> = execution.failures().flat_map(|name| name.split("::")).collect();
    let mut failed = NODE_FAILURE.captures_iter(list).map(|failure| failure.extract::<1>().1[0]);
    let hidden = failed.find(|name| suites.contains(name) && !reported.contains(name))?;
    Some(english!("runner.node_hidden_failure", hidden))
}

/// Node reports a file in the same way whether a test ended the process or the file did not load. Only a load failure
/// also prints an error.
pub fn exited(execution: &Execution) -> Option<String> {
    let unloaded = execution.cases.iter().filter(|(_, outcome)| *outcome == Outcome::Unloaded);
    let names = unloaded
        .filter_map(|(name, _)| name.rsplit_once("::"))
        .filter(|(class, _)| *class == "test" || class.ends_with("::test"));
    let files = names.filter(|(_, name)| SCRIPT.is_match(name)).count();
    (files > NODE_CRASH.find_iter(execution.output).count()).then(|| english!("runner.node_file_ended"))
}

/// Mocha prints nothing when it bails. The same is true of Jest and Vitest when they write only the report.
pub fn configured_to_bail(execution: &Execution) -> Option<String> {
    let other_runner =
        execution.commands.running(&CAN_BAIL).next().is_none() && execution.commands.running(&RUNNERS).next().is_some();
    // Vitest before version 4 counts the tests that it did not reach as skipped.
    let complete = summary_counts(&JEST, execution.output).is_some()
        || summary_counts(&VITEST_TESTS, execution.output).is_some_and(|summary_counts| !summary_counts.2);
    if other_runner || complete {
        return None;
    }
    let in_settings =
        || BAIL_SETTING.captures(execution.settings).map(|found| found.get(1).map_or("", |value| value.as_str()));
    let limit = match bail_flag(execution).or_else(in_settings)? {
        "false" | "0" | "undefined" | "null" => return None,
        value => value.parse().unwrap_or(1),
    };
    (limit <= execution.failures().count().max(1)).then(|| english!("runner.bail"))
}

/// Returns the value of `--bail`. The check's own flags come first, because they override the flags in its script.
fn bail_flag<'a>(execution: &Execution<'a>) -> Option<&'a str> {
    let passed_on =
        execution.commands.all().filter_map(|words| Some(&words[words.iter().position(|word| *word == "--")?..]));
    passed_on.chain(execution.commands.running(&CAN_BAIL)).find_map(|words| {
        (0..words.len()).rev().find_map(|at| match words[at] {
            "--no-bail" => Some("0"),
            "--bail" | "-b" => Some(words.get(at + 1).copied().unwrap_or_default()),
            word => word.strip_prefix("--bail="),
        })
    })
}
