//! Describes a proof, in a table for people and in one line for roles.

use atta_text::markdown::{before_code, line};
use atta_text::{headline, message, some_of};
use atta_wire::{Proof, ProofKind};

use super::lint;
use super::pairs::section;
use super::rules::is_weak;
use crate::run::{RoundPart, Run};

/// Returns the kind of a proof, its tests, and their results before and after the change.
fn cells(run: &Run, proof: &Proof) -> [String; 4] {
    let language = run.language();
    let (failed, passed) = (message!(language, "evidence.failed"), message!(language, "evidence.passed"));
    let (kind, before) = match proof.kind() {
        ProofKind::NewInterface => {
            (message!(language, "evidence.new_interface"), message!(language, "evidence.did_not_load"))
        }
        ProofKind::ExitStatus => (message!(language, "evidence.exit_status"), failed),
        ProofKind::Refactoring if is_weak(proof) && proof.doubt.is_empty() => {
            (message!(language, "evidence.weak_refactoring"), passed)
        }
        ProofKind::Refactoring => (message!(language, "evidence.refactoring"), passed),
        ProofKind::Linted => (message!(language, "evidence.linter"), message!(language, "evidence.reported")),
        ProofKind::Captured if proof.steps.is_some() => {
            (message!(language, "before_after.kind"), message!(language, "before_after.shown"))
        }
        ProofKind::Captured => (message!(language, "evidence.captured"), "—".to_owned()),
        ProofKind::RedGreen | ProofKind::Unspecified if proof.after.is_empty() => {
            (message!(language, "evidence.only_red"), failed)
        }
        ProofKind::RedGreen | ProofKind::Unspecified => (message!(language, "evidence.red_green"), failed),
    };
    let quoted = |names: &[String]| {
        some_of(&names.iter().map(|name| format!("`{}`", name.replace('`', "'"))).collect::<Vec<_>>())
    };
    let is_captured = proof.kind() == ProofKind::Captured;
    let tests =
        if is_captured { captured(run, &proof.item) } else { quoted(&proof.tests) + &lint::names(&proof.findings) };
    [
        message!(language, "evidence.kind", kind, doubt = proof.doubt),
        message!(
            language,
            "evidence.tests",
            all = tests.is_empty() && !is_captured,
            tests,
            removed = quoted(&proof.retired)
        ),
        before,
        match proof.kind() == ProofKind::Linted && !proof.after.is_empty() {
            true => message!(language, "evidence.not_reported"),
            false => message!(language, "evidence.after", taken = !proof.after.is_empty(), passed = proof.passed),
        },
    ]
}

fn captured(run: &Run, item: &str) -> String {
    let rounds = run.history.rounds.iter().filter(|round| round.path.item().is_none_or(|own| own == item));
    let latest = rounds.flat_map(|round| &round.parts).rfind(|part| part.role == "evidence-collector");
    // A cell cannot hold a code block. The hand-over on the pull request has the whole text.
    headline(&before_code(&latest.and_then(RoundPart::summary).unwrap_or_default()).replace('\n', " "), 1500)
}

pub fn describe(run: &Run, proof: &Proof) -> String {
    let [kind, tests, before, after] = cells(run, proof);
    let title = run.items.get(&proof.item).map_or("", |task| &task.title);
    format!("{title}: {kind}; {tests}; {before} → {after}")
}

/// The text is empty if the run has no proof. Its write needs the pictures of [`section`].
pub(crate) fn table_and_pairs(run: &Run) -> String {
    if run.evidence.proofs.is_empty() {
        return String::new();
    }
    let rows = run.evidence.proofs.iter().map(|proof| {
        let title = run.items.get(&proof.item).map_or("", |task| &task.title);
        (line(title), cells(run, proof).map(|cell| line(&cell)))
    });
    message!(run.language(), "evidence.table", rows = Vec::from_iter(rows)) + &section(run).0
}
