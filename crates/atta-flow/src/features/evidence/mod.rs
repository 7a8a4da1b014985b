//! Evidence that a change does what its ticket asks, read test by test from runs that atta made itself.

mod rules;
mod take;

use atta_text::{headline, some_of};
use atta_wire::{Proof, ProofKind};
pub use rules::{after, before, still_red, tampers};
pub use take::Take;

use crate::features::review::gates::say;
use crate::model::path;
use crate::run::{Run, Turn};

pub fn is_weak(proof: &Proof) -> bool {
    matches!(proof.kind(), ProofKind::NewInterface | ProofKind::ExitStatus | ProofKind::Captured)
        || !proof.doubt.is_empty()
        || (proof.kind() == ProofKind::Refactoring && !proof.after.is_empty() && proof.passed == 0)
}

/// Its kind, its tests, and how they did before and after.
pub(crate) fn cells(run: &Run, proof: &Proof) -> [String; 4] {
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
        _ => (say("red, then green", "失敗 → 成功"), failed),
    };
    let kind =
        if proof.doubt.is_empty() { kind } else { format!("{kind}; {} {}", say("weak:", "弱い:"), proof.doubt) };
    let quoted = |names: &[String]| {
        some_of(&names.iter().map(|name| format!("`{}`", name.replace('`', "'"))).collect::<Vec<_>>())
    };
    let retired =
        (!proof.retired.is_empty()).then(|| format!(" ({} {})", say("removed:", "削除:"), quoted(&proof.retired)));
    let tests = match proof.kind() {
        ProofKind::Captured => captured(run, &proof.item),
        _ if proof.tests.is_empty() => say("all", "すべて"),
        _ => quoted(&proof.tests),
    };
    let after = match proof.passed {
        _ if proof.after.is_empty() => say("not yet", "未確認"),
        0 => passed,
        count => format!("{passed} ({count} {})", say("in all", "件中すべて")),
    };
    [kind, tests + &retired.unwrap_or_default(), before, after]
}

fn captured(run: &Run, item: &str) -> String {
    let visits = run.visits.iter().filter(|visit| path::item(&visit.path).is_none_or(|own| own == item));
    let latest = visits.flat_map(|visit| &visit.turns).rfind(|turn| turn.part.role == "evidence-collector");
    headline(&latest.and_then(Turn::summary).unwrap_or_default().replace('\n', " "), 1500)
}

pub fn describe(run: &Run, proof: &Proof) -> String {
    let [kind, tests, before, after] = cells(run, proof);
    let title = run.item_task(&proof.item).map_or("", |task| &task.title);
    format!("{title}: {kind}; {tests}; {before} → {after}")
}
