//! One run of the checks on one commit, with the tests of all their reports.

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::{CheckResult, CheckStatus, Judged, Proof};

use crate::features::checks::{Tests, first_of_name};
use crate::model::StepOutcome;
use crate::runner::endings;
use crate::runner::{self, LoadFailure, Outcome};

/// A test of any check other than `test` is named `CHECK: NAME` here.
#[derive(Default)]
pub struct Take {
    pub checks: Vec<CheckResult>,
    /// The tests of each of `checks`.
    tests: Vec<Tests>,
    /// The output of the checks that failed.
    output: String,
}

fn prefix(check: &CheckResult) -> String {
    if check.name == "test" { String::new() } else { format!("{}: ", check.name) }
}

impl Take {
    pub fn add(&mut self, check: CheckResult, tests: Tests, output: &str) {
        if check.status() == CheckStatus::Failed {
            self.output += output;
        }
        self.checks.push(check);
        self.tests.push(tests);
    }

    fn each(&self) -> impl Iterator<Item = (&CheckResult, &Tests)> {
        self.checks.iter().zip(&self.tests)
    }

    fn outcome(&self, test: &str) -> Option<Outcome> {
        self.each().find_map(|(check, tests)| tests.get(test.strip_prefix(&prefix(check))?))
    }

    pub(super) fn passes(&self, test: &str) -> bool {
        self.outcome(test) == Some(Outcome::Passed)
    }

    pub(super) fn passed(&self) -> usize {
        self.tests.iter().map(|tests| tests.with(Outcome::Passed).count()).sum()
    }

    /// Returns true if each of the proof's tests ran and had this outcome.
    pub fn shows(&self, proof: &Proof, outcome: Outcome) -> bool {
        proof.tests.iter().all(|test| self.outcome(test) == Some(outcome))
    }

    /// Replaces the short names in a proof of format 1 with the full names of its tests, if they all ran.
    pub(super) fn with_full_names(&self, proof: &Proof) -> Proof {
        if proof.before.iter().all(|check| check.full_names) {
            return proof.clone();
        }
        let mut by_ending: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (check, name) in self.each().flat_map(|(check, tests)| tests.iter().map(move |(name, _)| (check, name))) {
            endings(name, "::")
                .for_each(|end| by_ending.entry(prefix(check) + end).or_default().push(prefix(check) + name));
        }
        let names: Option<Vec<Vec<String>>> = proof.tests.iter().map(|test| by_ending.get(test).cloned()).collect();
        Proof { tests: names.map_or_else(|| proof.tests.clone(), |names| names.concat()), ..proof.clone() }
    }

    /// Collects one list of tests from every check.
    pub(super) fn listed(&self, list: impl Fn(&CheckResult) -> &[String]) -> Vec<String> {
        self.checks.iter().flat_map(|check| list(check).iter().map(move |test| prefix(check) + test)).collect()
    }

    /// Returns the new failures in two lists: the tests whose body ran, and the others.
    pub(super) fn new_failures(&self) -> (Vec<String>, Vec<String>) {
        let mut failed = self.listed(|check| &check.failed_tests);
        // A test with several failed subtests is listed once for each, and only once when it passes.
        let all = BTreeSet::from_iter(failed.clone());
        failed.retain(|test| first_of_name(test).is_none_or(|first| !all.contains(first)));
        failed.into_iter().partition(|test| self.outcome(test) == Some(Outcome::Failed))
    }

    /// Returns the tests that `start` does not have. A name that varies does not make a test new.
    pub(super) fn added_to(&self, start: &Self) -> Vec<String> {
        let mut added = Vec::new();
        for (check, tests) in self.each() {
            let earlier = || start.each().filter(|(own, _)| own.name == check.name).map(|(_, tests)| tests);
            let is_new = |name: &&String| earlier().all(|old| old.get(name).is_none()) && !tests.name_varies(name);
            added.extend(tests.iter().map(|(name, _)| name).filter(is_new).map(|name| prefix(check) + name));
        }
        added
    }

    pub(super) fn load_failure(&self) -> Option<LoadFailure> {
        runner::load_failure(&self.output)
    }

    pub(super) fn check(&self, name: &str) -> Option<&CheckResult> {
        self.checks.iter().find(|check| check.name == name)
    }

    pub(super) fn verdict(&self, outcome: StepOutcome, summary: String, proofs: Vec<Proof>) -> Judged {
        let objects = [StepOutcome::Green, StepOutcome::Invalid, StepOutcome::Fail].contains(&outcome);
        Judged { objects, checks: self.checks.clone(), proofs, ..outcome.with(summary) }
    }
}
