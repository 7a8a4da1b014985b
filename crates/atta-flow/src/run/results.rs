//! What the flows that change no code produce.

use atta_wire::{Decided, Draft, Proposal, Proposed};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Results {
    /// An investigation's report.
    pub draft: Option<Draft>,
    /// The changes to `.atta/` that a learning run proposes.
    pub proposals: Vec<Proposal>,
    /// What people have decided about the proposals.
    pub decisions: Vec<Decided>,
}

impl Results {
    pub(super) fn apply_drafted(&mut self, draft: &Draft) {
        self.draft = Some(draft.clone());
    }

    pub(super) fn apply_proposed(&mut self, proposed: &Proposed) {
        self.proposals.clone_from(&proposed.proposals);
    }

    pub(super) fn apply_decided(&mut self, decided: &Decided) {
        self.decisions.push(decided.clone());
    }
}
