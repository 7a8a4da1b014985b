//! The result of a check without the change. The result with the change is compared with it.

use atta_wire::{CheckResult, CheckStatus};

use super::outcomes::Tests;
use crate::model::check_results::proves;
use crate::run::legacy::ShortNames;
use crate::runner::Outcome;

/// The default reference expects no test and excuses no failure.
#[derive(Debug, Clone, Default)]
pub struct Reference {
    /// Tests that passed here must pass again. Tests that failed here are known failures.
    pub(super) tests: Tests,
    /// The command failed, and no test in a report explains why.
    pub(super) fails_unexplained: bool,
    pub(super) exit_status: Option<i32>,
    /// The command passed, and that proves something.
    pub(super) passes: bool,
    /// The report may lack tests.
    stopped_early: bool,
    was_rerun: bool,
    has_short_names: bool,
    /// The tests that passed on earlier work, if that result has short names.
    passed_earlier: ShortNames,
}

impl Reference {
    pub fn new(result: &CheckResult, mut tests: Tests) -> Self {
        result.flaky_tests.iter().for_each(|test| tests.set(test, Outcome::Passed));
        let fails = match result.status() {
            CheckStatus::Failed | CheckStatus::Inherited => true,
            CheckStatus::Passed | CheckStatus::Flaky | CheckStatus::Skipped => false,
            CheckStatus::Unrunnable | CheckStatus::Unspecified => false,
        };
        let fails_unexplained = fails && !result.itemised;
        let (stopped_early, has_short_names) = (result.stopped_early, ShortNames::are_in(result));
        let has_pass = result.tests.is_empty() || tests.with(Outcome::Passed).next().is_some();
        let (exit_status, passes) = (result.exit_status, proves(result) && has_pass);
        Self { tests, fails_unexplained, exit_status, passes, stopped_early, has_short_names, ..Self::default() }
    }

    pub fn tests(&self) -> &Tests {
        &self.tests
    }

    /// Returns the tests that passed, and that `now` skips or does not have.
    pub(super) fn lost_in(&self, now: &Tests) -> Vec<&String> {
        let is_lost = |test: &&String| now.get(test).is_none_or(|outcome| outcome == Outcome::Skipped);
        let mut lost: Vec<&String> = self.tests.with(Outcome::Passed).filter(is_lost).collect();
        let ran = now.iter().filter(|(_, outcome)| *outcome != Outcome::Skipped).map(|(name, _)| name);
        let lost_earlier = self.passed_earlier.absent_from(ran.chain(lost.iter().copied()));
        lost.extend(lost_earlier);
        lost
    }

    pub fn fails(&self) -> bool {
        self.fails_unexplained || self.tests.failing().next().is_some()
    }

    pub fn was_rerun(&self) -> bool {
        self.was_rerun
    }

    /// Adds a later run of the same code. Its names count, and a test that passed in either run must pass.
    pub fn rerun(&mut self, mut later: Self) {
        self.was_rerun = true;
        if later.tests.is_empty() || (later.fails_unexplained && !self.fails_unexplained) {
            return;
        }
        let none = Tests::default();
        if self.stopped_early || later.stopped_early {
            later.tests.add_missing(&self.tests, Some);
        } else {
            later.tests.learn_varying(&self.tests, &none);
        }
        self.tests
            .named_as(&later.tests, &none)
            .with(Outcome::Passed)
            .for_each(|test| later.tests.set(test, Outcome::Passed));
        *self = Self { was_rerun: true, ..later };
    }

    /// Adds a run of earlier work on this branch. What passed there must pass, and what failed is not excused.
    pub fn add_passes(&mut self, work: &Self) {
        if work.has_short_names {
            return self.passed_earlier.add(work.tests.with(Outcome::Passed));
        }
        let tests = work.tests.named_as(&self.tests, &Tests::default());
        tests.with(Outcome::Passed).for_each(|test| self.tests.set(test, Outcome::Passed));
        self.tests.add_missing(&tests, |outcome| Some(outcome.min(Outcome::Skipped)));
    }

    /// Adds only the names of earlier work, so that a test whose name varies keeps the name that it had there.
    pub fn add_names(&mut self, work: &Self) {
        self.tests.add_missing(&work.tests.named_as(&self.tests, &Tests::default()), |_| Some(Outcome::Skipped));
    }

    /// Adds a wider run of the same code. Its failures become known failures, but its other tests are not required.
    pub fn add_failures(&mut self, whole: &Self) {
        self.tests.add_missing(&whole.tests, |outcome| (outcome >= Outcome::Failed).then_some(outcome));
    }
}
