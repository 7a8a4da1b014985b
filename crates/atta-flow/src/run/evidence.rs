//! The results of checks that later results are compared with, and the proofs of the work items.

use atta_wire::{Approval, Approvals, CheckResult, Checkpoint, ChecksResult, Judged, Proof, TestOwners};

use crate::model::{ItemKey, StepOutcome};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evidence {
    /// The results on the base. This is `None` until they are taken, and again once they are out of date.
    pub baseline: Option<ChecksResult>,
    pub proofs: Vec<Proof>,
    /// A person has accepted that these checks may prove nothing.
    pub(crate) approvals: Vec<Approval>,
    /// The results on the last work item's commit.
    pub(crate) reference: Vec<CheckResult>,
    pub(crate) proved: Option<Proved>,
    pub(crate) test_owners: TestOwners,
}

/// The last work whose evidence passed or was accepted.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Proved {
    pub work: Checkpoint,
    /// This is emptied when the base changes.
    pub checks: Vec<CheckResult>,
}

impl Evidence {
    pub(super) fn apply_baseline(&mut self, baseline: Option<&ChecksResult>) {
        self.baseline = baseline.cloned();
    }

    pub(super) fn apply_test_owners(&mut self, owners: &TestOwners) {
        self.test_owners = owners.clone();
    }

    pub(super) fn apply_new_base(&mut self) {
        self.baseline = None;
        self.proved.iter_mut().for_each(|proved| proved.checks.clear());
    }

    pub(super) fn apply_accepted(&mut self, accepted: &Approvals) {
        self.approvals.extend_from_slice(&accepted.approvals);
    }

    pub(super) fn apply_judged(&mut self, judged: &Judged) {
        for proof in &judged.proofs {
            self.proofs.retain(|known| known.item != proof.item);
            self.proofs.push(proof.clone());
        }
    }

    /// `checks` gives the latest results. It is called only if they are needed.
    pub(super) fn apply_outcome(
        &mut self,
        outcome: &StepOutcome,
        head: &Checkpoint,
        checks: impl Fn() -> Vec<CheckResult>,
    ) {
        if [StepOutcome::Pass, StepOutcome::Accept].contains(outcome)
            && self.proofs.iter().any(|proof| proof.after == head.tree)
        {
            self.proved = Some(Proved { work: head.clone(), checks: checks() });
        }
    }

    pub(super) fn apply_item_committed(&mut self, item: &ItemKey, head: &Checkpoint, checks: Vec<CheckResult>) {
        self.reference = checks;
        for proof in self.proofs.iter_mut().filter(|proof| *item == proof.item && proof.commit.is_empty()) {
            proof.commit.clone_from(&head.commit);
        }
    }

    pub(super) fn keep_proofs(&mut self, keep: impl Fn(&Proof) -> bool) {
        self.proofs.retain(keep);
    }
}
