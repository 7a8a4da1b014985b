//! What the hidden tests of a sealed run have said. Any other run has nothing here.

use std::collections::BTreeMap;

use atta_wire::{Checkpoint, Grade, Report};

/// Both maps have git trees as their keys.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Grading {
    pub grades: BTreeMap<String, Grade>,
    /// Every state that the work has had.
    pub(crate) checkpoints: BTreeMap<String, Checkpoint>,
}

impl Grading {
    pub(super) fn apply_reported(&mut self, report: &Report) {
        self.checkpoints.extend(report.checkpoint.iter().map(|own| (own.tree.clone(), own.clone())));
        self.grades.extend(report.grade.iter().map(|own| (own.tree.clone(), own.clone())));
    }
}
