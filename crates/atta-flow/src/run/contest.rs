//! The candidates of the latest contest: several attempts at one step, whose work is kept apart until one is picked.

use std::collections::BTreeMap;

use atta_wire::{Checkpoint, Report, TestOwners};

use super::work::Work;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Contest {
    /// The index of the round in which the candidates write.
    pub(crate) round: usize,
    /// The commits of the work and of its parent when that round began.
    start: [String; 2],
    /// The reports of each candidate's sessions, by its number.
    reports: BTreeMap<u32, Vec<Report>>,
}

fn commits_of(work: &Work) -> [String; 2] {
    [work.head.commit.clone(), work.parent().commit]
}

impl Contest {
    pub(super) fn new(round: usize, work: &Work) -> Self {
        Self { round, start: commits_of(work), reports: BTreeMap::new() }
    }

    /// Returns true if the work has moved since the contest began, as it does when a person commits to the branch.
    pub(crate) fn is_outdated(&self, work: &Work) -> bool {
        self.start != commits_of(work)
    }

    pub(crate) fn reports_of(&self, candidate: u32) -> &[Report] {
        self.reports.get(&candidate).map_or(&[], Vec::as_slice)
    }

    /// Returns `None` if the candidate has changed nothing.
    pub(crate) fn work_of(&self, candidate: u32) -> Option<&Checkpoint> {
        self.reports_of(candidate).iter().rev().find_map(|report| report.checkpoint.as_ref())
    }

    pub(crate) fn test_owners_of(&self, candidate: u32) -> Option<&TestOwners> {
        self.reports_of(candidate).iter().rev().find_map(|report| report.test_owners.as_ref())
    }

    pub(super) fn apply_reported(&mut self, candidate: u32, report: &Report) {
        self.reports.entry(candidate).or_default().push(report.clone());
    }
}
