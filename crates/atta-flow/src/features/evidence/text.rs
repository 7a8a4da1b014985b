//! Describes a proof, in a table for people and in one line for roles.

use atta_text::markdown::line;
use atta_text::{headline, some_of};
use atta_wire::{Proof, ProofKind};

use super::rules::is_weak;
use crate::features::language::say;
use crate::run::{RoundPart, Run};

/// Returns the kind of a proof, its tests, and their results before and after the change.
fn cells(run: &Run, proof: &Proof) -> [String; 4] {
    let say = |english, japanese| say(run, english, japanese).to_owned();
    let (failed, passed) = (say("failed", "失敗"), say("passed", "成功"));
    let (kind, before) = match proof.kind() {
        ProofKind::NewInterface => {
            (say("weak: a new interface", "弱い: 新しいインターフェース"), say("did not load", "読み込み不可"))
        }
        ProofKind::ExitStatus => (say("weak: exit status only", "弱い: 終了コードのみ"), failed),
        ProofKind::Refactoring if is_weak(proof) && proof.doubt.is_empty() => {
            (say("weak: a refactoring, by exit status only", "弱い: リファクタリング (終了コードのみ)"), passed.clone())
        }
        ProofKind::Refactoring => {
            (say("refactoring: the same tests on both sides", "リファクタリング: 前後で同じテスト"), passed.clone())
        }
        ProofKind::Captured => {
            (say("no test: an agent's observation", "テストなし: エージェントによる確認"), "—".to_owned())
        }
        ProofKind::RedGreen | ProofKind::Unspecified => (say("red, then green", "失敗 → 成功"), failed),
    };
    let kind =
        if proof.doubt.is_empty() { kind } else { format!("{kind}; {} {}", say("weak:", "弱い:"), proof.doubt) };
    let quoted = |names: &[String]| {
        some_of(&names.iter().map(|name| format!("`{}`", name.replace('`', "'"))).collect::<Vec<_>>())
    };
    let retired =
        (!proof.retired.is_empty()).then(|| format!(" ({} {})", say("removed:", "削除:"), quoted(&proof.retired)));
    let tests = if proof.kind() == ProofKind::Captured {
        captured(run, &proof.item)
    } else if proof.tests.is_empty() {
        say("all", "すべて")
    } else {
        quoted(&proof.tests)
    };
    let after = match proof.passed {
        _ if proof.after.is_empty() => say("not yet", "未確認"),
        0 => passed,
        count => format!("{passed} ({count} {})", say("in all", "件中すべて")),
    };
    [kind, tests + &retired.unwrap_or_default(), before, after]
}

fn captured(run: &Run, item: &str) -> String {
    let rounds = run.history.rounds.iter().filter(|round| round.path.item().is_none_or(|own| own == item));
    let latest = rounds.flat_map(|round| &round.parts).rfind(|part| part.role == "evidence-collector");
    headline(&latest.and_then(RoundPart::summary).unwrap_or_default().replace('\n', " "), 1500)
}

pub fn describe(run: &Run, proof: &Proof) -> String {
    let [kind, tests, before, after] = cells(run, proof);
    let title = run.items.get(&proof.item).map_or("", |task| &task.title);
    format!("{title}: {kind}; {tests}; {before} → {after}")
}

/// The table is empty if the run has no proof.
pub(crate) fn table(run: &Run) -> String {
    let row = |proof: &Proof| {
        let (title, cells) = (run.items.get(&proof.item).map_or("", |task| &task.title), cells(run, proof));
        format!("\n| {} | {} |", line(title), cells.map(|cell| line(&cell)).join(" | "))
    };
    let heading =
        say(run, "| Item | Evidence | Tests | Before | After |", "| 項目 | 種類 | テスト | 変更前 | 変更後 |");
    if run.evidence.proofs.is_empty() {
        String::new()
    } else {
        format!("{heading}\n|---|---|---|---|---|{}", run.evidence.proofs.iter().map(row).collect::<String>())
    }
}
