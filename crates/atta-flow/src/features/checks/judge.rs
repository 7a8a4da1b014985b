//! Judges the tries of one check.

use std::collections::BTreeSet;

use crate::model::check_results::blocks;
use atta_text::{english, some_of};
use atta_wire::{CheckResult, CheckStatus, Unproven};

use super::outcomes::Tests;
use super::reference::Reference;
use super::removal;
use crate::runner::Outcome;

/// A launcher prints these words when it finds nothing to launch. Its exit status is the same as for a failed test.
const NO_RUNNER: [&str; 7] = [
    ": No module named ",
    ": can't open file ",
    "Missing script: ",
    "*** No rule to make target",
    "error: no such command",
    "error: could not find `Cargo.toml`",
    "sh: 0: cannot open ",
];

/// pytest ends with this status when it finds no test.
const NO_TESTS_STATUS: i32 = 5;
/// Vitest, Jest and nextest fail with these words when they find none.
const NO_TESTS: [&str; 3] = ["No test files found", "No tests found", "no tests to run"];

/// The result of one execution of a check's command.
#[derive(Debug, Clone)]
pub struct Try {
    /// An error says why the command did not exit by itself.
    pub exit: Result<i32, String>,
    /// This is `None` for a check that writes no report.
    pub report: Option<Result<Tests, String>>,
    /// The last lines of the output.
    pub tail: String,
    /// Why the runner may have left tests out.
    pub stopped_early: Option<String>,
    /// What the sandbox denied the command, each with its remedy.
    pub denials: Vec<String>,
    /// The files of the change that the command rewrote.
    pub rewritten: Vec<String>,
}

/// The reference and the settings by which a check is judged.
#[derive(Debug, Clone, Copy, Default)]
pub struct Standard<'a> {
    /// This is `None` on the base itself.
    pub reference: Option<&'a Reference>,
    /// The names that roles gave in `output.removed_tests`.
    pub removed: &'a [String],
    /// The command was given only some files.
    pub focused: bool,
}

pub struct Judgement {
    /// The caller adds the command and the blobs.
    pub result: CheckResult,
    /// The best outcome of each test over all tries, if there is a report.
    pub tests: Option<Tests>,
    /// The index of the try whose output explains the result.
    pub telling: usize,
    pub doubt: Doubt,
}

/// Says whether another run on the base could excuse a failure, by showing that the names of tests vary.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Doubt {
    None,
    /// Names of the reference are missing.
    Gone,
    /// Names of the reference are missing, and there are new ones.
    Renamed,
}

/// The variants are ordered from the least informative to the most informative.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Clone, Copy)]
enum Ending {
    Broken,
    /// The command failed, and no test in a report explains why.
    Unexplained,
    Explained,
}

impl Try {
    pub fn new(exit: Result<i32, String>) -> Self {
        Self {
            exit,
            report: None,
            tail: String::new(),
            stopped_early: None,
            denials: Vec::new(),
            rewritten: Vec::new(),
        }
    }

    fn tests(&self) -> Option<&Tests> {
        self.report.as_ref()?.as_ref().ok()
    }

    /// Returns the reason why this try says nothing about the tests, if there is one.
    fn breakage(&self) -> Option<String> {
        let lacks_runner = |line: &str| NO_RUNNER.iter().any(|sign| line.contains(sign)) && !line.contains("Error: ");
        Some(match (&self.exit, &self.report) {
            (Err(cause), _) => cause.clone(),
            _ if !self.rewritten.is_empty() => english!("check.rewrote_files", rewritten = some_of(&self.rewritten)),
            (_, Some(Ok(tests))) if tests.failing().next().is_some() => return None,
            (Ok(code @ (126 | 127)), _) => english!("check.command_not_found", code),
            (Ok(1..), _) if self.tail.lines().rev().take(8).any(lacks_runner) => {
                english!("check.runner_not_found")
            }
            (Ok(0), Some(Err(cause))) => cause.clone(),
            (Ok(code), Some(Err(cause))) => english!("check.exit_and_cause", code, cause),
            _ => return None,
        })
    }

    fn found_no_test(&self) -> bool {
        self.tests().is_some_and(Tests::is_empty)
            && (self.exit == Ok(NO_TESTS_STATUS) || NO_TESTS.iter().any(|sign| self.tail.contains(sign)))
    }

    /// A higher exit status shows a failure outside the report, unless it counts the failing tests, as Mocha's does.
    fn ends_worse_than(&self, before: i32) -> bool {
        let failing = self.tests().map_or(0, |tests| tests.failing().count());
        self.exit.as_ref().is_ok_and(|now| failing > 0 && *now > before && (before == 0 || *now as usize != failing))
    }

    fn ending(&self) -> Ending {
        match self.breakage() {
            Some(_) => Ending::Broken,
            None if self.found_no_test() => Ending::Explained,
            None if self.exit == Ok(0) || self.tests().is_some_and(|tests| tests.failing().next().is_some()) => {
                Ending::Explained
            }
            None => Ending::Unexplained,
        }
    }
}

/// Judges the check `name` by all its `tries` on one commit. There is at least one.
pub fn judge(name: &str, tries: &[Try], standard: Standard) -> Judgement {
    let mut all = judge_together(name, tries, standard);
    if tries.len() > 1 && !blocks(all.result.status()) {
        let first = judge_together(name, &tries[..1], standard).result;
        if blocks(first.status()) {
            let flaky = match all.result.flaky_tests.as_slice() {
                [] => english!("check.flaky"),
                tests => english!("check.flaky_tests", tests = some_of(tests)),
            };
            all.result.detail = clauses([flaky, all.result.detail]);
            all.result.set_status(CheckStatus::Flaky);
            all.telling = 0;
        }
    }
    all
}

fn judge_together(name: &str, tries: &[Try], standard: Standard) -> Judgement {
    let endings: Vec<Ending> = tries.iter().map(Try::ending).collect();
    let ending = endings.iter().copied().max().unwrap_or(Ending::Broken);
    let telling = endings.iter().position(|own| *own == ending).unwrap_or_default();
    let usable: Vec<&Try> = tries.iter().zip(&endings).filter(|(_, own)| **own == ending).map(|(one, _)| one).collect();
    let (first, none) = (&tries[telling], Reference::default());
    let reference = standard.reference.unwrap_or(&none);
    let earlier = reference.tests();
    let (tests, flaky_tests) = merge(&usable, earlier);
    let mut result = CheckResult {
        name: name.to_owned(),
        tail: first.tail.clone(),
        ended: first.exit.is_ok(),
        stopped_early: usable.iter().all(|one| one.stopped_early.is_some()),
        flaky_tests,
        full_names: true,
        exit_status: first.exit.clone().ok(),
        passed_on_base: reference.passes,
        denials: BTreeSet::from_iter(tries.iter().flat_map(|one| one.denials.clone())).into_iter().collect(),
        rewritten: first.rewritten.clone(),
        ..CheckResult::default()
    };
    match (first.breakage(), standard.reference) {
        // The command ran on the base, so the change is what broke it.
        (Some(cause), Some(_)) => set(&mut result, CheckStatus::Failed, cause),
        (Some(cause), None) => set(&mut result, CheckStatus::Unrunnable, cause),
        (None, _) => {
            tests.iter().for_each(|tests| compare(&mut result, tests, reference, standard.removed));
            // A try in which a flaky test failed has its own reason for its status.
            let is_steady =
                |one: &&&Try| one.tests().is_some_and(|own| own.failing().count() <= result.inherited_tests.len());
            let mut steady = usable.iter().filter(is_steady).peekable();
            let is_worse = steady.peek().is_some()
                && reference.exit_status.is_some_and(|before| steady.all(|one| one.ends_worse_than(before)));
            let seen = Seen { first, tests: tests.as_ref(), ending, is_worse };
            conclude(&mut result, &seen, standard);
        }
    }
    let doubt = tests.as_ref().map_or(Doubt::None, |tests| doubt(&result, tests, earlier));
    Judgement { result, tests, telling, doubt }
}

fn doubt(result: &CheckResult, tests: &Tests, earlier: &Tests) -> Doubt {
    let may_be_renamed = |test: &String| earlier.get(test).is_none() && tests.get(test) == Some(Outcome::Failed);
    let is_about_names = result.status() == CheckStatus::Failed
        && result.itemised
        && !result.stopped_early
        && result.failed_tests.iter().all(may_be_renamed);
    match (earlier.absent_from(tests).next(), tests.absent_from(earlier).next()) {
        (Some(_), Some(_)) if is_about_names => Doubt::Renamed,
        (Some(_), None) if is_about_names => Doubt::Gone,
        _ => Doubt::None,
    }
}

/// Returns each test's best outcome, and the tests that both failed and passed. A missing test has not passed.
fn merge(tries: &[&Try], earlier: &Tests) -> (Option<Tests>, Vec<String>) {
    let mut reports = tries
        .iter()
        .filter_map(|one| Some((one.tests()?.named_as(earlier, &Tests::default()), one.stopped_early.is_none())));
    let Some((mut all, whole)) = reports.next() else { return (None, Vec::new()) };
    let mut flaky = BTreeSet::new();
    for (later, later_whole) in reports {
        if whole && later_whole {
            all.learn_varying(&later, earlier);
        }
        let later = later.named_as(&all, earlier);
        for (test, outcome) in later.iter() {
            let Some(known) = all.get(test) else { continue };
            let passed_once = outcome.min(known) == Outcome::Passed;
            flaky.extend((passed_once && outcome.max(known) >= Outcome::Failed).then(|| test.clone()));
            all.set(test, if passed_once { Outcome::Passed } else { outcome.max(known) });
        }
        all.add_missing(&later, Some);
    }
    (Some(all), flaky.into_iter().collect())
}

/// Fills in the lists of tests. A known failure excuses only itself, and a test that fails cannot be called removed.
fn compare(result: &mut CheckResult, tests: &Tests, reference: &Reference, claims: &[String]) {
    let is_known = |test: &String| reference.tests.get(test) >= Some(Outcome::Failed);
    (result.inherited_tests, result.failed_tests) = tests.failing().cloned().partition(is_known);
    let lost = reference.lost_in(tests);
    let removed = removal::named(&result.name, &lost, claims);
    (result.removed_tests, result.lost_tests) = lost.into_iter().cloned().partition(|test| removed.contains(test));
}

/// The combined result of the usable tries.
struct Seen<'a> {
    first: &'a Try,
    tests: Option<&'a Tests>,
    ending: Ending,
    /// The tries in which only known failures occurred ended with a higher status than the base did.
    is_worse: bool,
}

fn conclude(result: &mut CheckResult, seen: &Seen, standard: Standard) {
    let list = |label: String, tests: &[String]| match tests {
        [] => String::new(),
        tests => format!("{label}: {}", some_of(tests)),
    };
    let (on_base, unexplained) = (standard.reference.is_none(), seen.ending == Ending::Unexplained);
    let denied = !result.denials.is_empty();
    let has_failures = !(result.failed_tests.is_empty() && result.inherited_tests.is_empty());
    let none_ran = seen.tests.is_some_and(|tests| tests.iter().all(|(_, outcome)| !ran(outcome)));
    if on_base && has_failures && none_ran {
        let cause = list(english!("check.did_not_load"), &result.failed_tests);
        return set(result, CheckStatus::Unrunnable, cause);
    }
    if on_base && unexplained && denied {
        return set(result, CheckStatus::Unrunnable, english!("check.denied"));
    }
    let fails_elsewhere = seen.is_worse && result.failed_tests.is_empty();
    result.itemised = !unexplained && !fails_elsewhere && (has_failures || !result.lost_tests.is_empty());
    let fails_anew =
        fails_elsewhere || (unexplained && !standard.reference.is_some_and(|reference| reference.fails_unexplained));
    let status = match () {
        () if fails_anew || !result.failed_tests.is_empty() || !result.lost_tests.is_empty() => CheckStatus::Failed,
        () if unexplained || has_failures => CheckStatus::Inherited,
        () => CheckStatus::Passed,
    };
    let stop = seen.first.stopped_early.as_ref().filter(|_| result.stopped_early);
    let none_passed = seen.tests.is_some_and(|tests| tests.with(Outcome::Passed).next().is_none());
    let (unproven, why) = match stop {
        _ if status == CheckStatus::Failed && !on_base => (Unproven::Unspecified, String::new()),
        _ if unexplained => (Unproven::NoReport, english!("check.no_report")),
        Some(stop) if has_failures => (Unproven::StoppedEarly, stop.clone()),
        _ if has_failures && denied => (Unproven::Denied, english!("check.denied")),
        _ if none_passed && !standard.focused => (Unproven::NothingPassed, english!("check.nothing_passed")),
        _ => (Unproven::Unspecified, String::new()),
    };
    let exit = match &seen.first.exit {
        Ok(code) if unexplained && status == CheckStatus::Inherited => {
            english!("check.exit_as_on_base", code)
        }
        Ok(code) if unexplained => english!("check.exit", code),
        Ok(code) if fails_elsewhere => english!("check.exit_unexplained", code),
        _ => String::new(),
    };
    let lost_label = stop.map_or_else(|| english!("check.lost"), |stop| english!("check.stopped_early", stop));
    let known = if status == CheckStatus::Inherited { result.inherited_tests.as_slice() } else { &[] };
    let detail = clauses([
        exit,
        list(english!("check.failing"), &result.failed_tests),
        list(lost_label, &result.lost_tests),
        list(english!("check.known_failures"), known),
        if standard.focused && seen.first.found_no_test() {
            english!("check.no_test_for_files")
        } else {
            String::new()
        },
        list(english!("check.removed"), &result.removed_tests),
        if why.is_empty() || (on_base && unproven == Unproven::NothingPassed && has_failures) {
            String::new()
        } else {
            english!("check.unproven", why)
        },
    ]);
    result.set_unproven(unproven);
    set(result, status, detail);
}

fn ran(outcome: Outcome) -> bool {
    match outcome {
        Outcome::Passed | Outcome::Failed => true,
        Outcome::Skipped | Outcome::Unloaded => false,
    }
}

fn set(result: &mut CheckResult, status: CheckStatus, detail: String) {
    result.set_status(status);
    result.detail = detail;
}

fn clauses(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}
