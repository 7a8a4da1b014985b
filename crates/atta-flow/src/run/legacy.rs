//! Reads what older log formats stored in another way. No other module may decide by the wording of a text.

use std::collections::BTreeSet;

use atta_wire::{Cancellation, CheckResult, Halt, Note, NoteKind, State};
use serde_json::Value;

use crate::runner::endings;

/// Returns the notes of an event. Before format 3 they had no kind, so their words have to tell it.
pub(super) fn notes<'a>(untyped: &'a [String], typed: &'a [Note]) -> impl Iterator<Item = Note> + 'a {
    untyped.iter().map(|text| Note::new(kind_of(text), text)).chain(typed.iter().cloned())
}

fn kind_of(text: &str) -> NoteKind {
    if text.starts_with("the sandbox") && text.contains("denied") {
        NoteKind::SandboxDenial
    } else if text.contains("sandbox") || text.contains("checkout") {
        NoteKind::Local
    } else {
        NoteKind::General
    }
}

/// Up to format 6, only a halt's message says who cancelled the run, and why.
pub(super) fn cancellation(halt: &Halt) -> Option<Cancellation> {
    let rest = halt.message.strip_prefix("cancelled by ").filter(|_| halt.state() == State::Cancelled)?;
    let (by, reason) = rest.split_once(": ").unwrap_or((rest, ""));
    Some(Cancellation { by: by.to_owned(), reason: reason.to_owned(), ..Cancellation::default() })
}

/// The test author of a format-1 release lists its removed tests under `retired`.
pub(super) fn removed_tests(output: &Value) -> &Value {
    &output["retired"]
}

/// Names of tests from format 1, which kept only the last parts of each name.
#[derive(Debug, Clone, Default)]
pub(crate) struct ShortNames(Vec<String>);

impl ShortNames {
    pub(crate) fn are_in(result: &CheckResult) -> bool {
        !result.full_names
    }

    pub(crate) fn add<'a>(&mut self, names: impl Iterator<Item = &'a String>) {
        self.0.extend(names.cloned());
    }

    /// Returns those with which none of the full names ends.
    pub(crate) fn absent_from<'a>(&self, full_names: impl Iterator<Item = &'a String>) -> Vec<&String> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let seen: BTreeSet<&str> = full_names.flat_map(|name| endings(name, "::")).collect();
        self.0.iter().filter(|name| !seen.contains(name.as_str())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_note_without_a_kind_is_judged_by_its_words() {
        let untyped = [
            "the sandbox denied /etc/x",
            "uncommitted changes in the checkout are not part of the run",
            "the task is thin",
        ];
        let typed = [Note::from("the checkout page is slow")];
        let kinds: Vec<NoteKind> = notes(&untyped.map(str::to_owned), &typed).map(|note| note.kind()).collect();
        assert_eq!(kinds, [NoteKind::SandboxDenial, NoteKind::Local, NoteKind::General, NoteKind::General]);
    }
}
