//! Early stops of Jest, Vitest, Mocha and `node --test`.

use std::collections::BTreeSet;

use super::{RUNNERS, Run, number};
use crate::runner::Outcome;
use crate::runner::name::SCRIPT;

patterns! {
    JEST = r"^Test Suites: (?<counts>.*?)(?:[0-9]+ of )?(?<total>[0-9]+) total$";
    VITEST_FILES = r"^ Test Files  (?<counts>.*)\((?<total>[0-9]+)\)$";
    VITEST_TESTS = r"^      Tests  (?<counts>.*)\((?<total>[0-9]+)\)$";
    /// A dependency that is called "bail" has a version in quotes.
    BAIL_SETTING = r#"^(?:(?:[^/#\n]|/[^/\n])*[{, \t])?["']?bail["']? *: *([[:word:]!]+)|^(--bail|-b)\r?$"#;
    VITEST_ERRORS = r"^      Tests  .*\n(.*\n)?     Errors  [0-9]+ errors?$";
    /// Node ends its account of an error that nobody caught with its version.
    NODE_CRASH = r"^(# )?Node\.js v[0-9.]+$";
    NODE_FAILURE = r"^test at .*\n✖ (.*?)(?: \([0-9.]+ms\))?$";
}

const CAN_BAIL: [&str; 4] = ["mocha", "_mocha", "jest", "vitest"];

/// What the last summary says: how many files or tests it accounts for, of how many, and whether any were skipped.
fn tally(summary: &regex::Regex, output: &str) -> Option<(usize, usize, bool)> {
    let last = summary.captures_iter(output).last()?;
    let counts = last["counts"].split(' ').filter_map(|word| word.parse().ok());
    Some((counts.fold(0, usize::saturating_add), number(&last["total"]), last["counts"].contains("skipped")))
}

pub fn stopped(run: &Run) -> Option<String> {
    let summaries = [(&JEST, "Jest", "files"), (&VITEST_FILES, "Vitest", "files"), (&VITEST_TESTS, "Vitest", "tests")];
    let mut started = run.commands.running(&RUNNERS).peekable();
    if started.peek().is_some() && run.commands.running(&CAN_BAIL).next().is_none() {
        return None;
    }
    summaries.into_iter().find_map(|(summary, runner, unit)| {
        let (ran, total, _) = tally(summary, run.output)?;
        (ran < total).then(|| format!("{runner} ran only {ran} of {total} {unit}"))
    })
}

/// Node's report has no place for a failure of a test that has subtests, or of a suite's `after` hook.
/// Vitest's has none for an error that no test caught. A known failure must not excuse any of these.
pub fn left_out(run: &Run) -> Option<String> {
    let last_summary = VITEST_FILES.find_iter(run.output).last().map_or("", |summary| &run.output[summary.end()..]);
    if VITEST_ERRORS.is_match(last_summary) {
        return Some("Vitest left an unhandled error out of its report".to_owned());
    }
    let (_, list) = run.output.rsplit_once("\n✖ failing tests:\n")?;
    let suites: BTreeSet<&str> = run.cases.iter().flat_map(|(name, _)| name.rsplit("::").skip(2)).collect();
    let reported: BTreeSet<&str> = run.failures().flat_map(|name| name.split("::")).collect();
    let mut failed = NODE_FAILURE.captures_iter(list).map(|failure| failure.extract::<1>().1[0]);
    let hidden = failed.find(|name| suites.contains(name) && !reported.contains(name))?;
    Some(format!("Node left the failure of `{hidden}` out of its report"))
}

/// Node reports a file whose test ended the process like a file that did not load, but only the latter prints an error.
pub fn exited(run: &Run) -> Option<String> {
    let unloaded = run.cases.iter().filter(|(_, outcome)| *outcome == Outcome::Unloaded);
    let names = unloaded
        .filter_map(|(name, _)| name.rsplit_once("::"))
        .filter(|(class, _)| *class == "test" || class.ends_with("::test"));
    let files = names.filter(|(_, name)| SCRIPT.is_match(name)).count();
    (files > NODE_CRASH.find_iter(run.output).count())
        .then(|| "a Node test ended its whole file with an exit or a timeout".to_owned())
}

/// Mocha says nothing when it bails. Nor do Jest and Vitest when they write only the report.
pub fn told_to_bail(run: &Run) -> Option<String> {
    let other_runner =
        run.commands.running(&CAN_BAIL).next().is_none() && run.commands.running(&RUNNERS).next().is_some();
    // Vitest before version 4 counts the tests that it did not reach as skipped.
    let complete = tally(&JEST, run.output).is_some() || tally(&VITEST_TESTS, run.output).is_some_and(|tally| !tally.2);
    if other_runner || complete {
        return None;
    }
    let in_settings =
        || BAIL_SETTING.captures(run.settings).map(|found| found.get(1).map_or("", |value| value.as_str()));
    let limit = match bail_flag(run).or_else(in_settings)? {
        "false" | "0" | "undefined" | "null" => return None,
        value => value.parse().unwrap_or(1),
    };
    (limit <= run.failures().count().max(1)).then(|| "the runner is set to stop at a failure (bail)".to_owned())
}

/// The flag's value. The check's own flags come first, because they override those of the script that it runs.
fn bail_flag<'a>(run: &Run<'a>) -> Option<&'a str> {
    let passed_on = run.commands.all().filter_map(|words| Some(&words[words.iter().position(|word| *word == "--")?..]));
    passed_on.chain(run.commands.running(&CAN_BAIL)).find_map(|words| {
        (0..words.len()).rev().find_map(|at| match words[at] {
            "--no-bail" => Some("0"),
            "--bail" | "-b" => Some(words.get(at + 1).copied().unwrap_or_default()),
            word => word.strip_prefix("--bail="),
        })
    })
}
