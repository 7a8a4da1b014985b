//! Finds failures that the report does not show, so that a known test failure cannot hide them.

use std::collections::BTreeSet;

use atta_text::english;

use super::execution::{Execution, number};
use super::launchers::{GRADLE, TURBO};
use crate::runner::Outcome;
use crate::runner::commands::is_runner;
use crate::runner::output::SUMMARY;
use crate::runner::shell::{FailureEffect, Words};

atta_text::patterns! {
    flags "m";
    MAKE = r"^g?make(?:\[([0-9]+)\])?: \*\*\* (?:\[(?:.*: )?(.*)\] .*[^)\n]|No rule to make target .([^' ]*).*)$";
    MAVEN = r"^\[ERROR\] Failed to execute goal (.*?)on project ([^ :]+):";
    PNPM = r"^Summary: ([0-9]+) fails, [0-9]+ passes$";
    NPM = r"^npm (?:error|ERR!) +(?:in )?workspace:? (.+)$";
    /// A runner prints one of these when some of its tests have failed.
    TESTS_FAILED = concat!(
        r"^(?:=+ )?(?:[0-9]+ [a-z ]+, )*[0-9]+ (?:failed|errors?)(?:, .*)? in [0-9.]+s|^FAILED \(|",
        r"^(?: Test Files  |Test Suites: )[0-9]+ failed|^  [0-9]+ failing$|^[#ℹ] fail [1-9]|^ +Summary \[.* failed|",
        r"^test result: FAILED|^DONE [0-9]+ .* failures? |^[0-9]+ (?:examples?|tests?), [1-9][0-9]* failures?",
    );
    /// This captures the number of failed tests in a runner's summary.
    FAILED_COUNT = concat!(
        r"^(?:=+ )?([0-9]+) failed(?:, .*)? in [0-9.]+s|^FAILED \((?:failures|errors)=([0-9]+)|^ *Tests:? +([0-9]+) failed|",
        r"^  ([0-9]+) failing$|^[#ℹ] fail ([0-9]+)$|^(?: +Summary \[|test result: FAILED).* ([0-9]+) failed|",
        r"^(?:DONE [0-9]+ .*|[0-9]+ (?:examples?|tests?),) ([0-9]+) failures?",
    );
    /// pytest-cov, Jest, and Vitest or nyc print these.
    COVERAGE = concat!(
        r"^FAIL Required test coverage of |^Jest: .* threshold for .* not met|",
        r"^ERROR: Coverage for .* does not meet .*threshold",
    );
    JEST_FAILED = r"^Test Suites: ([0-9]+) failed, ";
    JEST_FILE = r"^ ?FAIL +(.*?)(?: \([0-9.]+ m?s.*\))?$|^  ● Test suite failed to run$";
}

/// `execution` has the output of all packages.
pub fn failure(execution: &Execution) -> Option<String> {
    execution.failures().next()?;
    [jest, make, packages, maven, gradle, coverage, other_command, other_runner].iter().find_map(|rule| rule(execution))
}

fn coverage(execution: &Execution) -> Option<String> {
    COVERAGE.is_match(execution.output).then(|| english!("runner.coverage"))
}

/// In `pytest; mypy`, or in a script that adds up its failures, the exit status may come from a command that has no
/// report.
fn other_command(execution: &Execution) -> Option<String> {
    let summaries = SUMMARY.find_iter(execution.output).count().max(1);
    execution.commands.failure_effects.iter().find_map(|steps| {
        let first_tests = steps.iter().position(|(words, _)| execution.commands.starts_tests(words))?;
        let may_have_failed = |(at, (_, effect)): &(usize, &(Words, FailureEffect))| match effect {
            FailureEffect::Ignored => false,
            FailureEffect::Recorded(least) => execution.status >= *least.max(&1),
            FailureEffect::Final => execution.status != 0 && *at > first_tests,
        };
        let suspects = Vec::from_iter(steps.iter().enumerate().filter(may_have_failed).map(|(_, (words, _))| words));
        let is_tests = |words: &Words| execution.commands.starts_tests(words);
        let ignored = steps.iter().filter(|(words, effect)| *effect == FailureEffect::Ignored && is_tests(words));
        // A runner that reaches its end prints a summary. With one too few, a runner has crashed or a task ran no tests.
        let unfinished = suspects.last().filter(|_| summaries < suspects.len() + ignored.count());
        let other = suspects.iter().rfind(|words| !is_tests(words)).or(unfinished)?;
        Some(english!("runner.other_command", command = other.join(" ")))
    })
}

/// A second runner may write no report, or may overwrite the first one. Its summary still counts its failures.
fn other_runner(execution: &Execution) -> Option<String> {
    let (commands, failed_runs) = (execution.commands, TESTS_FAILED.find_iter(execution.output).count());
    let adds_up = commands.failure_effects.iter().flatten().any(|step| matches!(step.1, FailureEffect::Recorded(_)));
    // With only one runner, all summaries but the last were printed by its tests.
    if failed_runs < 2 || (commands.all().filter(|words| is_runner(words)).count() == 1 && !adds_up) {
        return None;
    }
    let counts = FAILED_COUNT.captures_iter(execution.output).filter_map(|line| line.iter().skip(1).flatten().next());
    let failed = counts.map(|count| number(count.as_str()).saturating_sub(1)).fold(failed_runs, usize::saturating_add);
    let reported = execution.failures().count();
    (failed > reported).then(|| english!("runner.more_failures", failed, reported))
}

fn jest(execution: &Execution) -> Option<String> {
    let failed =
        JEST_FAILED.captures_iter(execution.output).map(|summary| number(&summary[1])).reduce(usize::saturating_add)?;
    // Jest repeats each failure at the end of long output.
    let (mut file, mut unloaded) = ("", BTreeSet::new());
    for line in JEST_FILE.captures_iter(execution.output) {
        match line.get(1) {
            Some(path) => file = path.as_str(),
            None => drop(unloaded.insert(file)),
        }
    }
    let is_file =
        |name: &str| ["Test suite failed to run", "Test execution failure"].iter().any(|sign| name.contains(sign));
    let reported =
        execution.cases.iter().filter(|(name, outcome)| *outcome == Outcome::Unloaded && is_file(name)).count();
    (unloaded.len() > reported || failed > execution.failures().count()).then(|| english!("runner.jest_hidden_file"))
}

fn make(execution: &Execution) -> Option<String> {
    execution.commands.running(&["make", "gmake"]).next()?;
    let (mut leaves, mut last_depth) = (Vec::new(), 0);
    for error in MAKE.captures_iter(execution.output) {
        let depth = error.get(1).map_or(0, |depth| number(depth.as_str()));
        // A target that started a nested make fails directly after that make fails.
        if depth >= last_depth {
            leaves.push(error.get(2).or(error.get(3))?.as_str());
        }
        last_depth = depth;
    }
    let [first, second, ..] = leaves[..] else { return None };
    Some(english!("runner.make_failed_twice", first, second))
}

/// Each package that failed must have failing tests of its own.
fn packages(execution: &Execution) -> Option<String> {
    let by_npm: BTreeSet<&str> = NPM.captures_iter(execution.output).map(|line| line.extract::<1>().1[0]).collect();
    let by_pnpm = PNPM.captures_iter(execution.output).last().map(|summary| number(&summary[1]));
    let by_turbo = TURBO.captures_iter(execution.output).last().map(|summary| summary[3].split(", ").count());
    let failed = by_pnpm.or(by_turbo).unwrap_or(by_npm.len());
    let explained = TESTS_FAILED.find_iter(execution.output).count().min(execution.failures().count()).max(1);
    (failed > explained).then(|| english!("runner.unexplained_packages", failed, explained))
}

fn maven(execution: &Execution) -> Option<String> {
    let is_test = |goal: &str| goal.contains(":maven-surefire-plugin:") || goal.contains(":maven-failsafe-plugin:");
    let other = MAVEN.captures_iter(execution.output).find(|failure| !is_test(&failure[1]))?;
    Some(english!("runner.maven_module_failed", module = &other[2]))
}

fn gradle(execution: &Execution) -> Option<String> {
    let is_test = |task: &str| ["test", "Test", "Tests"].iter().any(|ending| task.ends_with(ending));
    let other = GRADLE.captures_iter(execution.output).find(|failure| !is_test(&failure[1]))?;
    Some(english!("runner.gradle_task_failed", task = &other[1]))
}
