//! atta's comments on a pull request, and its question about CI.

use std::time::Duration;

use atta_text::markdown::inert;
use atta_wire::{Comment, Problem};

use crate::features::language::say;
use crate::run::Run;

/// Why atta cannot get a verdict from CI. Each variant holds the names of the checks.
pub(super) enum CiProblem {
    Slow(String, Duration),
    Broken(String),
    Blocked(String),
    Silent(String),
    FailsOnBase(String),
}

pub(super) fn ci_question(run: &Run, problem: CiProblem) -> String {
    let cause = match problem {
        CiProblem::Slow(names, timeout) => format!("CI has not finished after {timeout:?}: {names}"),
        CiProblem::Broken(names) => format!("CI gave no verdict, for a cause outside the change: {names}"),
        CiProblem::Blocked(names) => format!("CI waits for a person to start it: {names}"),
        CiProblem::Silent(names) => {
            format!(
                r#"No result has come from {names}. (`ci` under [forge] names the checks to wait for, or is "none".)"#
            )
        }
        CiProblem::FailsOnBase(names) => {
            format!("CI fails on the base too, so this is not held against the change: {names}")
        }
    };
    let ask = say(
        run,
        "Shall atta try again (retry), or call the pull request ready as it is (accept)?",
        "再試行しますか (retry)、このままレビュー可能としますか (accept)?",
    );
    format!("{cause}\n\n{ask}")
}

/// Tells the writing role why the work comes back. `failed` holds the names of the CI checks that failed.
pub(super) fn what_to_fix(failed: Option<String>, has_findings: bool) -> String {
    let ci = failed.map(|names| format!("CI failed on this change: {names}."));
    let bots =
        has_findings.then(|| "Review bots have findings. They can be wrong: fix each, or dispute it.".to_owned());
    ci.into_iter().chain(bots).collect::<Vec<_>>().join(" ")
}

pub(super) fn why_undrafted(run: &Run) -> String {
    say(
        run,
        "CI or a review bot has not started on the draft, so this leaves its draft state. It is **not ready** until atta says so.",
        "ドラフトでは CI またはレビューボットが動かないため、ドラフトを解除します。atta が知らせるまでは**まだレビュー可能ではありません**。",
    )
    .to_owned()
}

pub(super) fn ready(run: &Run, mentions: &str) -> String {
    let ready = say(run, "**This is ready for your review**, at", "**レビューの準備ができました。** コミット:");
    format!("{mentions}{ready} {:.10}", run.work.head.commit)
}

pub(super) fn left_as_it_is(run: &Run, reason: &str) -> String {
    format!("{} {}", say(run, "Left as it is:", "変更しません:"), inert(reason))
}

pub(super) fn taken_up(run: &Run, explanation: &str) -> String {
    format!(
        "{} {:.10}. {}",
        say(run, "Taken up in", "対応しました。コミット:"),
        run.work.head.commit,
        inert(explanation)
    )
}

pub(super) fn not_changed(run: &Run) -> String {
    say(
        run,
        "This file has not been changed for this; see the latest hand-over.",
        "この指摘についてファイルは変更されていません。最新の引き継ぎを参照してください。",
    )
    .to_owned()
}

pub(super) fn refusal(comment: &Comment, refusal: &Problem) -> String {
    format!("@{} {}", comment.author, inert(&format!("{}: {}", refusal.message, refusal.hint)))
}
