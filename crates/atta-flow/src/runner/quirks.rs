//! Corrects what a runner reports in a misleading way, where one case alone does not show it.

use std::collections::BTreeSet;

use super::Outcome;
use super::hooks::Hooks;
use super::xml::Element;

/// The runners whose reports need more than the common rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Pytest,
    Vitest,
    Jest,
    Node,
    Surefire,
    Other,
}

impl Runner {
    /// Users can change a report's labels, so the order of a suite's attributes is taken as a sign too.
    pub fn of(root: Element) -> Self {
        let suite = root.child("testsuite").unwrap_or(root);
        let begins = |keys: &str| suite.keys().take(keys.split(' ').count()).eq(keys.split(' '));
        match root.attribute("name") {
            "vitest tests" => Self::Vitest,
            _ if begins("name timestamp hostname tests failures errors skipped time") => Self::Vitest,
            "jest tests" => Self::Jest,
            _ if begins("name errors failures skipped timestamp time tests") => Self::Jest,
            _ if begins("name time disabled errors tests") => Self::Node,
            _ if begins("name errors failures skipped tests time timestamp hostname") => Self::Pytest,
            _ if root.attribute("xsi:noNamespaceSchemaLocation").contains("surefire") => Self::Surefire,
            _ => Self::Other,
        }
    }
}

pub struct Entry<'a> {
    pub name: String,
    pub outcome: Outcome,
    pub element: Element<'a>,
    /// Entries of one suite have the same number.
    pub suite: usize,
}

pub fn correct(entries: &mut Vec<Entry>, runner: Runner, hooks: &mut Hooks) {
    match runner {
        Runner::Pytest => drop_pytest_repeats(entries),
        // jest-junit reports a file that did not load twice.
        Runner::Jest => entries.dedup_by(|second, first| {
            first.name == second.name && first.element.child("error").is_some() && second.outcome == Outcome::Unloaded
        }),
        Runner::Vitest => {
            // A clock that is too coarse would give the time 0 to tests that did run.
            let fine_clock =
                entries.iter().any(|e| e.outcome >= Outcome::Failed && e.element.attribute("time").len() > 8);
            for file in entries.chunk_by_mut(|a, b| a.suite == b.suite) {
                mark_vitest_blocks(file);
                if fine_clock {
                    mark_vitest_unrun(file);
                }
            }
        }
        Runner::Node | Runner::Surefire | Runner::Other => {}
    }
    if matches!(runner, Runner::Jest | Runner::Vitest) {
        for entry in entries.iter_mut().filter(|entry| entry.outcome == Outcome::Failed) {
            if entry.element.child("failure").is_some_and(|failure| hooks.threw(failure.text())) {
                entry.outcome = Outcome::Unloaded;
            }
        }
    }
}

/// pytest-rerunfailures writes each failed try but the last as a passing case.
/// pytest itself writes a failed test again when its teardown fails too.
fn drop_pytest_repeats(entries: &mut Vec<Entry>) {
    let mut later = BTreeSet::new();
    entries.reverse();
    entries.retain(|entry| later.insert(entry.name.clone()) || entry.outcome != Outcome::Passed);
    entries.reverse();
    let mut failed = BTreeSet::new();
    entries.retain(|entry| match entry.outcome {
        Outcome::Failed => {
            failed.insert(entry.name.clone());
            true
        }
        Outcome::Unloaded => !failed.contains(&entry.name),
        Outcome::Passed | Outcome::Skipped => true,
    });
}

/// When `beforeAll` or `afterAll` fails, Vitest adds a case with the block's title after the file's tests.
fn mark_vitest_blocks(file: &mut [Entry]) {
    let blocks: BTreeSet<&str> = file.iter().flat_map(|e| e.element.attribute("name").rsplit(" > ").skip(1)).collect();
    let is_block =
        |entry: &Entry| entry.outcome == Outcome::Unloaded || blocks.contains(entry.element.attribute("name"));
    for entry in file.iter_mut().rev().take_while(|entry| entry.outcome >= Outcome::Failed && is_block(entry)) {
        entry.outcome = Outcome::Unloaded;
    }
}

/// When Vitest bails, it writes the tests that it did not reach as passing in no time.
fn mark_vitest_unrun(file: &mut [Entry]) {
    let unfailed = file.iter_mut().rev().skip_while(|entry| entry.outcome == Outcome::Unloaded);
    for entry in unfailed.take_while(|entry| entry.element.attribute("time") == "0") {
        entry.outcome = entry.outcome.max(Outcome::Skipped);
    }
}
