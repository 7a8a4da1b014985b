//! Corrects misleading results in a report, in cases that can only be seen by comparing several test cases.

use std::collections::BTreeSet;

use super::Outcome;
use super::detect::Runner;
use super::hooks::Hooks;
use super::xml::Element;

/// A test case. Of its element, only the facts that the corrections need are kept.
pub struct Entry {
    pub name: String,
    pub outcome: Outcome,
    /// Entries of one suite have the same number.
    pub suite: u32,
    /// The number of cases that it stands for.
    pub copies: u32,
    /// The case's own name. Only Vitest's is needed.
    title: Box<str>,
    has_error: bool,
    has_fine_time: bool,
    took_no_time: bool,
    failed_in_hook: bool,
}

impl Entry {
    pub fn new(name: String, outcome: Outcome, element: &Element, runner: Runner, hooks: &mut Hooks) -> Self {
        let may_be_hook = runner.hides_hook_failures() && outcome == Outcome::Failed;
        Self {
            name,
            outcome,
            suite: 0,
            copies: 1,
            title: if runner == Runner::Vitest { element.attribute("name").into() } else { Box::default() },
            has_error: element.child("error").is_some(),
            has_fine_time: element.attribute("time").len() > 8,
            took_no_time: element.attribute("time") == "0",
            failed_in_hook: may_be_hook && element.child("failure").is_some_and(|failure| hooks.caused(&failure.text)),
        }
    }
}

pub fn correct(entries: &mut Vec<Entry>, runner: Runner) {
    match runner {
        Runner::Pytest => drop_pytest_repeats(entries),
        // jest-junit writes two cases for a file that did not load.
        Runner::Jest => entries.dedup_by(|second, first| {
            first.name == second.name && first.has_error && second.outcome == Outcome::Unloaded
        }),
        Runner::Vitest => {
            // With a coarse clock, tests that did run would also have the time 0.
            let fine_clock = entries.iter().any(|e| e.outcome >= Outcome::Failed && e.has_fine_time);
            for file in entries.chunk_by_mut(|a, b| a.suite == b.suite) {
                mark_vitest_blocks(file);
                if fine_clock {
                    mark_vitest_unrun(file);
                }
            }
        }
        Runner::Node | Runner::Surefire | Runner::Other => {}
    }
    for entry in entries.iter_mut().filter(|entry| entry.outcome == Outcome::Failed && entry.failed_in_hook) {
        entry.outcome = Outcome::Unloaded;
    }
}

/// Removes duplicate cases. pytest-rerunfailures reports each failed try except the last as a passing case. pytest
/// itself reports a failed test a second time if its teardown also fails.
fn drop_pytest_repeats(entries: &mut Vec<Entry>) {
    let mut later = BTreeSet::new();
    let is_kept = entries.iter().rev().map(|entry| later.insert(&entry.name) || entry.outcome != Outcome::Passed);
    let mut is_kept: Vec<bool> = is_kept.collect();
    entries.retain(|_| is_kept.pop().unwrap_or(true));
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
    let blocks: BTreeSet<&str> = file.iter().flat_map(|entry| entry.title.rsplit(" > ").skip(1)).collect();
    let is_block = |entry: &Entry| entry.outcome == Outcome::Unloaded || blocks.contains(&*entry.title);
    let count = file.iter().rev().take_while(|entry| entry.outcome >= Outcome::Failed && is_block(entry)).count();
    for entry in file.iter_mut().rev().take(count) {
        entry.outcome = Outcome::Unloaded;
    }
}

/// When Vitest bails, it reports the tests that it did not reach as passed, with the time 0.
fn mark_vitest_unrun(file: &mut [Entry]) {
    let unfailed = file.iter_mut().rev().skip_while(|entry| entry.outcome == Outcome::Unloaded);
    for entry in unfailed.take_while(|entry| entry.took_no_time) {
        entry.outcome = entry.outcome.max(Outcome::Skipped);
    }
}
