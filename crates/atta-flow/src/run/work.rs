//! The commits and branches of a run.

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::{Adopted, Base, Checkpoint, Cleared, Concern, Judged, Published, Report, Started, Verdict};

use crate::model::{CommitId, Micros};

#[derive(Debug, Clone, PartialEq)]
pub struct Work {
    pub base: Base,
    /// The latest checkpoint.
    pub head: Checkpoint,
    pub branch: String,
    /// What is on the run's branch.
    pub published: Option<Checkpoint>,
    /// The run left these branches because a person had checked them out.
    pub former_branches: Vec<String>,
    pub pushed_at: Micros,
    /// Every commit that the run has had on its branch.
    pub(crate) pushed: BTreeSet<CommitId>,
    /// The last work item's commit, until it is published.
    pub(crate) item_commit: Option<Checkpoint>,
    pub(crate) side_branch: Option<SideBranch>,
    /// A merge has left conflicts in these files.
    pub(crate) conflicts: Vec<String>,
    withheld: Option<Withheld>,
    /// The keys of the screen's concerns that a person has approved.
    pub(crate) cleared: BTreeSet<String>,
    /// People have allowed set-up to run with its secrets on these commits.
    pub(crate) approved_setups: Vec<Checkpoint>,
    /// The paths whose changes atta could not commit, each with the reason.
    pub(crate) uncommitted: BTreeMap<String, String>,
    pub(crate) extent: Extent,
}

/// How much the run's rounds have changed, all together.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Extent {
    pub lines: u64,
    pub files: BTreeSet<String>,
    /// The screen has had a concern, or the work has people's commits, which atta does not measure.
    pub is_sensitive: bool,
}

/// A branch that holds an unfinished work item.
#[derive(Debug, Clone, PartialEq)]
pub struct SideBranch {
    pub name: String,
    pub commit: CommitId,
}

/// A commit that the screen keeps off the branch.
#[derive(Debug, Clone, PartialEq)]
struct Withheld {
    commit: CommitId,
    concerns: Vec<Concern>,
}

impl Work {
    pub fn changed(&self) -> bool {
        self.head.tree != self.base.tree
    }

    /// Returns the commit that new work is squashed onto.
    pub fn parent(&self) -> Checkpoint {
        self.item_commit.clone().or(self.published.clone()).unwrap_or_else(|| self.base.checkpoint())
    }

    pub(crate) fn is_unpublished(&self) -> bool {
        self.published.as_ref().map_or(self.changed(), |published| published.commit != self.head.commit)
    }

    /// Returns the reasons for which the screen keeps the head off the branch.
    pub fn concerns(&self) -> &[Concern] {
        let current = self.withheld.as_ref().filter(|withheld| withheld.commit == self.head.commit);
        current.map_or(&[], |withheld| &withheld.concerns)
    }

    pub(crate) fn head_commit(&self) -> CommitId {
        CommitId::from(&self.head.commit)
    }

    pub(super) fn new(started: &Started) -> Self {
        let base = started.base.clone().unwrap_or_default();
        Self {
            head: started.head.clone().unwrap_or_else(|| base.checkpoint()),
            base,
            branch: started.branch.clone(),
            published: started.head.clone().filter(|_| started.is_taken_up),
            former_branches: Vec::new(),
            pushed_at: Micros::default(),
            pushed: BTreeSet::new(),
            item_commit: None,
            side_branch: None,
            conflicts: Vec::new(),
            withheld: None,
            cleared: started.cleared.iter().cloned().collect(),
            approved_setups: Vec::new(),
            uncommitted: BTreeMap::new(),
            extent: Extent::default(),
        }
    }

    pub(super) fn apply_reported(&mut self, report: &Report, by_writing_role: bool) {
        if let Some(checkpoint) = &report.checkpoint {
            self.head = checkpoint.clone();
        }
        if let Some(base) = &report.base {
            self.base = base.clone();
        }
        if by_writing_role {
            self.extent.lines = self.extent.lines.saturating_add(report.lines);
            self.extent.files.extend(report.files.iter().cloned());
            self.extent.is_sensitive |= report.is_sensitive;
            self.uncommitted.retain(|path, _| !report.files.contains(path));
            self.uncommitted.extend(report.left_out.iter().map(|left| (left.path.clone(), left.why.clone())));
            if report.role_result().is_some_and(|result| result.verdict() == Verdict::Done) {
                self.conflicts.clear();
            }
        }
    }

    pub(super) fn apply_judged(&mut self, judged: &Judged) {
        self.conflicts.extend_from_slice(&judged.conflicts);
    }

    pub(super) fn apply_published(&mut self, published: &Published, at: Micros) {
        if published.side_branch {
            self.side_branch = Some(SideBranch { name: published.branch.clone(), commit: self.head_commit() });
        } else if !published.branch.is_empty() {
            if published.branch != self.branch {
                self.former_branches.push(std::mem::replace(&mut self.branch, published.branch.clone()));
            }
            (self.published, self.item_commit, self.pushed_at) = (Some(self.head.clone()), None, at);
            self.pushed.insert(self.head_commit());
        }
    }

    pub(super) fn apply_withheld(&mut self, concerns: &[Concern]) {
        self.withheld = Some(Withheld { commit: self.head_commit(), concerns: concerns.to_vec() });
    }

    pub(super) fn apply_adopted(&mut self, adopted: &Adopted, head_moved: bool) {
        self.pushed.extend(adopted.tip.iter().map(|tip| CommitId::from(&tip.commit)));
        self.published.clone_from(&adopted.tip);
        self.conflicts.extend_from_slice(&adopted.conflicts);
        self.item_commit.take_if(|_| head_moved);
        self.extent.is_sensitive |= head_moved;
    }

    pub(super) fn apply_cleared(&mut self, cleared: &Cleared) {
        self.cleared.extend(cleared.keys.iter().cloned());
        self.withheld = None;
    }

    pub(super) fn apply_setup_approved(&mut self) {
        self.approved_setups.push(self.head.clone());
    }

    pub(super) fn apply_item_committed(&mut self) {
        self.item_commit = Some(self.head.clone());
    }

    /// Another release may screen by other rules.
    pub(super) fn apply_new_release(&mut self) {
        self.withheld = None;
    }

    pub(super) fn discard_unfinished_item(&mut self) {
        self.head = self.parent();
    }

    /// Returns the changes that a person has given up, each with the reason why it was not committed.
    pub(super) fn give_up_uncommitted(&mut self) -> BTreeMap<String, String> {
        std::mem::take(&mut self.uncommitted)
    }
}
