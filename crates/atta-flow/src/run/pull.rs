//! What a run has seen of its pull request, and of people's comments.

use std::collections::BTreeSet;

use atta_wire::{CiState, Comment, ForgeUpdate, Heard, Judged, Pull, PullState, Report, Revision};

use super::text;
use crate::model::{CommitId, Micros};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PullRequest {
    /// The pull request as it was last seen. This is `None` until one is opened.
    pub latest: Option<Pull>,
    /// When the pull request was first seen merged or closed.
    pub ended_at: Option<Micros>,
    /// People's comments that have not been acted on, from the pull request or the ticket.
    pub pending: Vec<Comment>,
    /// The ids of the comments that have been acted on.
    pub handled: BTreeSet<String>,
    has_foreign_commits: bool,
    /// People have asked for this many revisions. One that was only answered does not count.
    revisions: u32,
    /// The comments of all revisions, in order.
    pub(crate) feedback: Vec<Comment>,
    /// Bots' findings and people's line comments that were given to the writing role.
    pub(crate) assigned: Vec<Comment>,
    /// The ids of those assigned comments whose file has changed since.
    pub(crate) worked_on: BTreeSet<String>,
    /// When atta last did something that should start CI.
    pub(crate) ci_triggered_at: Micros,
    pub(crate) ci_changed_at: Micros,
    /// A person has accepted CI as it is on this commit.
    pub(crate) ci_accepted_at: Option<CommitId>,
    /// The names of the CI checks that gave a verdict on an earlier commit.
    pub(crate) ci_known: BTreeSet<String>,
    /// The head that the forge showed when atta last took in the branch's commits.
    pub(crate) adopted_head: CommitId,
}

impl PullRequest {
    pub fn has_ended(&self) -> bool {
        self.latest.as_ref().is_some_and(|pull| pull.state() != PullState::Open)
    }

    pub fn url(&self) -> Option<&str> {
        self.latest.as_ref().map(|pull| pull.url.as_str())
    }

    /// Returns true if a person has committed to the branch, or had the work revised.
    pub(crate) fn is_touched(&self) -> bool {
        self.has_foreign_commits || self.revisions > 0
    }

    /// Returns the label under which a role replies to a person's comment.
    pub(crate) fn label_of(&self, comment: &Comment) -> Option<String> {
        self.feedback.iter().position(|known| known.id == comment.id).map(text::label)
    }

    pub fn is_new(&self, comment: &Comment) -> bool {
        !self.handled.contains(&comment.id) && !self.pending.iter().any(|known| known.id == comment.id)
    }

    pub(super) fn apply_update(&mut self, update: &ForgeUpdate, now: Micros) {
        let new: Vec<Comment> = update.comments.iter().filter(|comment| self.is_new(comment)).cloned().collect();
        self.pending.extend(new);
        update.pull.iter().for_each(|pull| self.see(pull, now));
    }

    fn see(&mut self, pull: &Pull, now: Micros) {
        let known = self.latest.replace(pull.clone()).unwrap_or_default();
        if known.head != pull.head {
            let has_verdict = |state| state == CiState::Passed || state == CiState::Failed;
            self.ci_known.extend(known.ci.iter().filter(|ci| has_verdict(ci.state())).map(|ci| ci.name.clone()));
        }
        if known.ci != pull.ci {
            self.ci_changed_at = now;
        }
        self.ended_at = self.ended_at.or(self.has_ended().then_some(now));
    }

    pub(super) fn apply_heard(&mut self, heard: &Heard) {
        self.handled.extend(heard.ids.iter().cloned());
        self.pending.retain(|comment| !self.handled.contains(&comment.id));
    }

    pub(super) fn apply_reported(&mut self, report: &Report, now: Micros) {
        let is_changed = |comment: &&Comment| {
            report.files.contains(&comment.file) || (comment.file.is_empty() && !report.files.is_empty())
        };
        self.worked_on.extend(self.assigned.iter().filter(is_changed).map(|comment| comment.id.clone()));
        match (&report.pull, &mut self.latest) {
            // A report has no CI results or reviews, so it must not replace those that a poll has found.
            (Some(pull), Some(known)) if known.head == pull.head => {
                (known.state, known.draft) = (pull.state, pull.draft);
                self.ended_at = self.ended_at.or(self.has_ended().then_some(now));
            }
            (Some(pull), _) => self.see(pull, now),
            (None, _) => {}
        }
    }

    pub(super) fn apply_adopted(&mut self, head_moved: bool, now: Micros) {
        self.adopted_head = self.latest.as_ref().map(|pull| CommitId::from(&pull.head)).unwrap_or_default();
        self.has_foreign_commits |= head_moved;
        self.apply_ci_triggered(now);
    }

    pub(super) fn apply_ci_triggered(&mut self, now: Micros) {
        self.ci_triggered_at = now;
    }

    pub(super) fn apply_ci_accepted(&mut self, commit: CommitId) {
        self.ci_accepted_at = Some(commit);
    }

    pub(super) fn apply_judged(&mut self, judged: &Judged) {
        self.assigned.extend(judged.findings.iter().filter_map(|finding| finding.comment.clone()));
    }

    pub(super) fn apply_revision(&mut self, revision: &Revision) {
        self.assigned.extend(revision.with_text().filter(|comment| !comment.thread.is_empty()).cloned());
        self.feedback.extend(revision.with_text().cloned());
        self.revisions += 1;
    }

    /// The comments from `first` on need no further reply.
    pub(super) fn apply_answered(&mut self, first: usize) {
        self.assigned.retain(|comment| !self.feedback[first..].contains(comment));
        self.revisions = self.revisions.saturating_sub(1);
    }
}
