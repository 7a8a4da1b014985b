//! Corrects misleading results in a report, in cases that can only be seen by comparing several test cases.

use std::collections::BTreeSet;

use super::Outcome;
use super::detect::Runner;
use super::hooks::Hooks;
use super::xml::Element;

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
        // jest-junit writes two cases for a file that did not load.
        Runner::Jest => entries.dedup_by(|second, first| {
            first.name == second.name && first.element.child("error").is_some() && second.outcome == Outcome::Unloaded
        }),
        Runner::Vitest => {
            // With a coarse clock, tests that did run would also have the time 0.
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
    if runner.hides_hook_failures() {
        for entry in entries.iter_mut().filter(|entry| entry.outcome == Outcome::Failed) {
            if entry.element.child("failure").is_some_and(|failure| hooks.caused(failure.text())) {
                entry.outcome = Outcome::Unloaded;
            }
        }
    }
}

/// Removes duplicate cases. pytest-rerunfailures reports each failed try except the last as a passing case. pytest
/// itself reports a failed test a second time if its teardown also fails.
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

/// When Vitest bails, it reports the tests that it did not reach as passed, with the time 0.
fn mark_vitest_unrun(file: &mut [Entry]) {
    let unfailed = file.iter_mut().rev().skip_while(|entry| entry.outcome == Outcome::Unloaded);
    for entry in unfailed.take_while(|entry| entry.element.attribute("time") == "0") {
        entry.outcome = entry.outcome.max(Outcome::Skipped);
    }
}
