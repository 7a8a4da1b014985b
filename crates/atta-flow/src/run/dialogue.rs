//! What people have told a run, and what the run has to tell them.

use atta_wire::{Assumed, Cast, NoteKind, Reply, Revision, Started};

use super::{legacy, text};
use crate::model::StepPath;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Dialogue {
    /// Roles are shown these replies.
    pub replies: Vec<Reply>,
    pub notes: Vec<Note>,
    /// People have raised the run's budget by this much.
    pub added_usd: f64,
    pub added_steps: u32,
    /// The open decisions that a person has been asked about.
    pub(crate) asked: Vec<String>,
    /// The assumptions of each gate, in the order in which they were made.
    assumed: Vec<(StepPath, Vec<String>)>,
    pub(crate) revision: Option<OpenRevision>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Note {
    pub kind: NoteKind,
    pub text: String,
    pub shown_to_roles: bool,
}

impl Note {
    /// Returns false if the note may name paths or settings of a machine, which do not belong in a pull request.
    pub(crate) fn may_be_published(&self) -> bool {
        match self.kind {
            NoteKind::General | NoteKind::BaselineFailure => true,
            NoteKind::Local | NoteKind::SandboxDenial => false,
        }
    }
}

/// A revision that a person has asked for. It lasts until the work is offered again.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct OpenRevision {
    pub wishes: Vec<String>,
    /// The place of its first comment in the run's feedback.
    pub first_comment: usize,
    /// Every wish points at a file, or quotes what it wants.
    pub precise: bool,
    /// The roles that take part, once a person has named them or atta has chosen them.
    pub roles: Option<Vec<String>>,
    /// The person named the roles, so the list limits all roles and not only the reviewers.
    pub named: bool,
    /// How many lines the revision has changed so far.
    pub lines: u64,
}

impl Dialogue {
    pub fn assumptions(&self) -> Vec<String> {
        self.assumed.iter().flat_map(|(_, assumptions)| assumptions.clone()).collect()
    }

    /// Returns true if a person gave this choice in the latest reply. A steer is no reply to a question.
    pub fn last_chose(&self, choice: &str) -> bool {
        self.replies.iter().rfind(|reply| !reply.is_steer()).is_some_and(|reply| reply.choice == choice)
    }

    pub fn note_texts(&self) -> Vec<String> {
        self.notes.iter().map(|note| note.text.clone()).collect()
    }

    pub(crate) fn has_note(&self, text: &str) -> bool {
        self.notes.iter().any(|note| note.text == text)
    }

    pub(super) fn new(started: &Started) -> Self {
        let note = |note: atta_wire::Note| Note { kind: note.kind(), text: note.text, shown_to_roles: false };
        Self { notes: legacy::notes(&started.untyped_notes, &started.notes).map(note).collect(), ..Self::default() }
    }

    pub(super) fn apply_note(&mut self, text: String) {
        self.notes.push(Note { kind: NoteKind::General, text, shown_to_roles: false });
    }

    /// Workers repeat their caveats in every report, and the run keeps each once.
    pub(super) fn apply_caveats(&mut self, caveats: &[String]) {
        for text in caveats {
            if !self.has_note(text) {
                self.notes.push(Note { kind: NoteKind::Local, text: text.clone(), shown_to_roles: false });
            }
        }
    }

    /// Upkeep finds out about the base and the branch, which roles need to know too.
    pub(super) fn apply_upkeep_notes(&mut self, notes: impl Iterator<Item = atta_wire::Note>) {
        self.notes.extend(notes.map(|note| Note { kind: note.kind(), text: note.text, shown_to_roles: true }));
    }

    pub(super) fn forget_baseline_failures(&mut self) {
        self.notes.retain(|note| note.kind != NoteKind::BaselineFailure);
    }

    /// A gate's new assumptions replace only those that the same gate made before.
    pub(super) fn apply_assumed(&mut self, assumed: &Assumed) {
        self.assumed.retain(|(step, _)| *step != assumed.step);
        self.assumed.push((StepPath::from(&assumed.step), assumed.assumptions.clone()));
        self.asked.extend_from_slice(&assumed.asked);
    }

    pub(super) fn apply_reply(&mut self, reply: &Reply) {
        self.replies.push(reply.clone());
    }

    pub(super) fn apply_added_budget(&mut self, usd: f64, steps: u32) {
        self.added_usd += usd;
        self.added_steps = self.added_steps.saturating_add(steps);
    }

    pub(super) fn apply_revision(&mut self, revision: &Revision, first_comment: usize) {
        let wishes: Vec<String> = revision.with_text().zip(first_comment..).map(text::wish).collect();
        self.replies.extend(wishes.iter().map(|text| Reply { text: text.clone(), ..Reply::default() }));
        let precise = revision.with_text().all(|one| !one.file.is_empty() || one.text.contains(['`', '"', '「']));
        let named = !revision.roles.is_empty();
        let roles = named.then(|| revision.roles.clone());
        self.revision = Some(OpenRevision { wishes, first_comment, precise, roles, named, lines: 0 });
    }

    pub(super) fn apply_cast(&mut self, cast: &Cast) {
        self.revision.iter_mut().for_each(|revision| revision.roles = Some(cast.roles.clone()));
    }

    pub(super) fn apply_changed_lines(&mut self, lines: u64) {
        self.revision.iter_mut().for_each(|revision| revision.lines = revision.lines.saturating_add(lines));
    }

    /// Ends the revision, and returns it. A question that has its answer binds no later role.
    pub(super) fn apply_answered(&mut self) -> Option<OpenRevision> {
        let revision = self.revision.take()?;
        self.replies.retain(|reply| !revision.wishes.contains(&reply.text));
        Some(revision)
    }

    pub(super) fn end_revision(&mut self) {
        self.revision = None;
    }
}
