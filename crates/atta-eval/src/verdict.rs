//! Judges what the hidden tests gave. The rules are SWE-bench's.

use std::collections::BTreeMap;

use atta_flow::features::checks::Tests;
use atta_flow::runner::Outcome;
use atta_text::{english, some_of};
use atta_wire::{CheckResult, CheckStatus, Flaw, Grade, HiddenTests};

use crate::commits::LeftOut;
use crate::names::Finder;
use crate::patch::new_definitions;

/// A candidate's tests run this often without the fix, and this often with it.
pub const REPEATS: usize = 2;

/// What one run of the checks gave.
#[derive(Debug, Clone, Default)]
pub struct Observed {
    tests: BTreeMap<String, Outcome>,
    /// Why some tests did not run at all.
    trouble: Option<(Flaw, String)>,
}

pub fn describe(check: &CheckResult) -> String {
    format!("{}: {}\n{}", check.name, check.detail, check.tail).trim_end().to_owned()
}

impl Observed {
    pub fn add_setup_failure(&mut self, message: &str) {
        self.trouble = Some((Flaw::SetupFails, message.to_owned()));
    }

    /// A check that writes no report counts as one test, with the check's name.
    pub fn add(&mut self, check: &CheckResult, report: Option<&Tests>) {
        if check.status() == CheckStatus::Unrunnable || (check.status() != CheckStatus::Passed && !check.itemised) {
            self.trouble.get_or_insert((Flaw::TestsDoNotRun, describe(check)));
        }
        let whole = (&check.name, if check.exit_status == Some(0) { Outcome::Passed } else { Outcome::Failed });
        for (name, outcome) in report.map_or_else(|| vec![whole], |tests| tests.iter().collect()) {
            let known = self.tests.entry(name.clone()).or_insert(outcome);
            *known = outcome.max(*known);
        }
    }

    pub fn has_trouble(&self) -> bool {
        self.trouble.is_some()
    }

    /// Names the tests that keep the task from being resolved. A test that must keep passing may be skipped.
    fn unmet(&self, fail_to_pass: &[String], pass_to_pass: &[String]) -> Vec<String> {
        let finder = Finder::new(&self.tests);
        let wanted = [(fail_to_pass, Outcome::Passed), (pass_to_pass, Outcome::Skipped)];
        let wanted = wanted.into_iter().flat_map(|(names, worst)| names.iter().map(move |name| (name, worst)));
        let unmet = wanted.filter_map(|(name, worst)| match finder.get(name) {
            Some(outcome) => (outcome > worst).then(|| name.clone()),
            None => Some(english!("eval.test_missing", name)),
        });
        unmet.collect()
    }

    fn flaw_after(&self, tests: &[String]) -> Grade {
        self.trouble
            .as_ref()
            .map_or_else(|| flawed(Flaw::FailsAfter, &some_of(tests)), |(flaw, why)| flawed(*flaw, why))
    }
}

pub fn flawed(flaw: Flaw, detail: &str) -> Grade {
    let cause = LeftOut::of(flaw).map(LeftOut::describe);
    Grade { flaw: flaw.into(), detail: english!("eval.flawed", cause, detail), ..Grade::default() }
}

/// Returns the grade of the base of a sound task.
pub fn sound() -> Grade {
    Grade { detail: english!("eval.sound"), ..Grade::default() }
}

/// Returns a flaw if the true fix does not resolve its own task.
pub fn of_true_fix(hidden: &HiddenTests, after: &Observed) -> Option<Grade> {
    let unmet = after.unmet(&hidden.fail_to_pass, &hidden.pass_to_pass);
    (!unmet.is_empty()).then(|| after.flaw_after(&unmet))
}

pub fn of_base(hidden: &HiddenTests, before: &Observed) -> Grade {
    if before.unmet(&hidden.fail_to_pass, &[]).is_empty() { flawed(Flaw::NothingFailsBefore, "") } else { sound() }
}

pub fn of_work(hidden: &HiddenTests, observed: &Observed) -> Grade {
    let unmet = observed.unmet(&hidden.fail_to_pass, &hidden.pass_to_pass);
    let detail = english!("eval.graded", unmet = some_of(&unmet));
    Grade { resolved: unmet.is_empty(), detail, ..Grade::default() }
}

/// Finds a commit's two lists of tests. Give it runs with the fix and without it, in turns.
pub struct Candidate<'a> {
    hidden: &'a HiddenTests,
    after: Vec<Observed>,
    before: Vec<Observed>,
}

impl<'a> Candidate<'a> {
    pub fn new(hidden: &'a HiddenTests) -> Self {
        Self { hidden, after: Vec::new(), before: Vec::new() }
    }

    /// Returns the tests that have always passed with the fix, and whose outcomes without it all were `wanted`.
    fn tests(&self, wanted: fn(Option<&Outcome>) -> bool) -> Vec<String> {
        // A test that the fix adds inside a source file is not hidden, so no other solution would have it.
        let own = new_definitions(&self.hidden.patch);
        let is_own = |name: &str| {
            own.contains_key(name.rsplit("::").next().unwrap_or(name))
                && self.before.iter().all(|run| !run.tests.contains_key(name))
        };
        let counts = |name: &&String| {
            self.after.iter().all(|run| run.tests.get(*name) == Some(&Outcome::Passed))
                && self.before.iter().all(|run| wanted(run.tests.get(*name)))
                && !is_own(name)
        };
        self.after.iter().take(1).flat_map(|run| run.tests.keys()).filter(counts).cloned().collect()
    }

    /// A test that did not even load without the fix has failed.
    fn fail_to_pass(&self) -> Vec<String> {
        self.tests(|before| before.is_none_or(|outcome| *outcome >= Outcome::Failed))
    }

    /// Returns a flaw as soon as one is certain.
    pub fn add_after(&mut self, after: Observed) -> Option<Grade> {
        self.after.push(after);
        let flaw = || if self.before.is_empty() { self.after[0].flaw_after(&[]) } else { flawed(Flaw::Flaky, "") };
        self.fail_to_pass().is_empty().then(flaw)
    }

    pub fn add_before(&mut self, before: Observed) -> Option<Grade> {
        self.before.push(before);
        let (after, before) = (&self.after[0], &self.before[0]);
        let is_broken = |name: &&String| after.tests[*name] >= Outcome::Failed && !before.tests.contains_key(*name);
        let flaw = || match Vec::from_iter(after.tests.keys().filter(is_broken).cloned()) {
            _ if self.before.len() > 1 => flawed(Flaw::Flaky, ""),
            broken if broken.is_empty() && !after.has_trouble() => flawed(Flaw::NothingFailsBefore, ""),
            broken => after.flaw_after(&broken),
        };
        self.fail_to_pass().is_empty().then(flaw)
    }

    pub fn lists(&self) -> HiddenTests {
        let pass_to_pass = self.tests(|before| before == Some(&Outcome::Passed));
        HiddenTests { fail_to_pass: self.fail_to_pass(), pass_to_pass, ..HiddenTests::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a+` passed, `a-` failed and `a~` was skipped.
    fn seen(tests: &str) -> Observed {
        let outcome = |sign| [("+", Outcome::Passed), ("~", Outcome::Skipped)].into_iter().find(|own| own.0 == sign);
        let tests = tests.split_whitespace().map(|test| test.split_at(test.len() - 1));
        let tests = tests.map(|(name, sign)| (name.to_owned(), outcome(sign).map_or(Outcome::Failed, |own| own.1)));
        Observed { tests: tests.collect(), trouble: None }
    }

    #[test]
    fn work_resolves_a_task_only_if_both_lists_hold() {
        let hidden =
            HiddenTests { fail_to_pass: vec!["a".into()], pass_to_pass: vec!["b".into()], ..Default::default() };
        for (tests, resolved) in
            [("a+ b+ c-", true), ("a+ b~", true), ("a~ b+", false), ("a+ b-", false), ("a+", false), ("b+", false)]
        {
            assert_eq!(of_work(&hidden, &seen(tests)).resolved, resolved, "{tests}");
        }
        assert_eq!(of_base(&hidden, &seen("a+ b-")).flaw(), Flaw::NothingFailsBefore);
        assert_eq!(of_true_fix(&hidden, &seen("a- b+")).unwrap().flaw(), Flaw::FailsAfter);
    }

    #[test]
    fn a_candidate_keeps_only_the_tests_that_give_the_same_each_time() {
        let hidden = HiddenTests { patch: "+++ b/src/lib.rs\n+    fn inline() {\n".into(), ..Default::default() };
        let tried = |runs: [&str; 4]| {
            let mut candidate = Candidate::new(&hidden);
            let flaw = runs
                .chunks(2)
                .find_map(|pair| candidate.add_after(seen(pair[0])).or_else(|| candidate.add_before(seen(pair[1]))));
            let lists = candidate.lists();
            flaw.map_or_else(|| format!("{:?} {:?}", lists.fail_to_pass, lists.pass_to_pass), |own| own.flaw().word())
        };
        let (after, before) = ("a+ b+ c+ d+ new+ x::inline+ e+", "a- b+ c- d+ e~");
        let again = ["a+ b+ c- d+ new+ x::inline+ e+", "a- b+ c- d- e~"];
        assert_eq!(tried([after, before, again[0], again[1]]), r#"["a", "new"] ["b"]"#);
        assert_eq!(tried(["a+", "a-", "a+", "a+"]), "flaky");
        assert_eq!(tried(["a+", "a-", "a-", "a-"]), "flaky");
        assert_eq!(tried(["a+ b-", "a+ b-", "", ""]), "nothing_fails_before");
        assert_eq!(tried(["a+ b-", "a+", "", ""]), "fails_after");
    }
}
