//! The questions of the review gates, and the comment that names a revision's reviewers.

use atta_wire::Finding;
use serde::Deserialize;

use crate::features::language::say;
use crate::features::ticket;
use crate::run::{RoundPart, Run};

/// One entry of a role's `output.decisions`.
#[derive(Deserialize)]
pub(super) struct OpenDecision {
    pub question: String,
    #[serde(default)]
    pub alternatives: Vec<String>,
    #[serde(default)]
    pub choice: String,
    pub noticeable: bool,
}

/// Why a revision gets the reviewers that it gets.
#[derive(Clone, Copy)]
pub(super) enum Why {
    RemovesTests,
    SmallAndExact,
    TookJudgement,
    Large,
    LargeForSome,
}

/// A person who is asked about a plan sees its tasks as they would be filed.
pub(super) fn own_question(run: &Run, question: &str, inputs: &[&RoundPart]) -> String {
    let mut paragraphs = vec![question.to_owned()];
    for part in inputs {
        paragraphs.extend(part.summary());
        let tasks = ticket::text::tasks(run, &part.output()).into_iter().zip(1_u32..);
        paragraphs.extend(tasks.map(|(task, number)| format!("# {number}. {}\n\n{}", task.title, task.body)));
    }
    paragraphs.join("\n\n")
}

pub(super) fn open_decisions(run: &Run, open: &[OpenDecision]) -> String {
    let mut message = say(
        run,
        "The task leaves this open, and you would notice the difference:",
        "タスクで決まっておらず、結果に違いが出る点があります。",
    )
    .to_owned();
    for (index, decision) in open.iter().enumerate() {
        message += &format!("\n\n{}. {}", index + 1, decision.question);
        message.extend(decision.alternatives.iter().map(|alternative| format!("\n   - {alternative}")));
        if !decision.choice.is_empty() {
            message += &format!("\n   {} {}", say(run, "Proposed:", "提案:"), decision.choice);
        }
    }
    message
}

pub(super) fn design_approval(run: &Run, design: &[String]) -> String {
    format!("{}\n\n{}", say(run, "Shall this design be built?", "この設計で実装してよいですか?"), design.join("\n\n"))
}

/// Each finding comes with the reason for which it is disputed.
pub(super) fn disputes<'a>(run: &Run, disputes: impl Iterator<Item = (&'a Finding, &'a str)>) -> String {
    let mut message = say(
        run,
        "A review stands by a finding that the implementing role disputes. Waive the finding, or uphold it?",
        "レビューの指摘に実装者が反論しましたが、指摘は維持されました。指摘を取り下げますか (waive)、指摘どおり修正させますか (uphold)?",
    )
    .to_owned();
    for (finding, reason) in disputes {
        let heading = format!("{} ({}) {}", finding.id, finding.role, finding.place());
        message += &format!("\n\n{}: {}\n{} {reason}", heading.trim_end(), finding.text, say(run, "Dispute:", "反論:"));
    }
    message
}

pub(super) fn chosen_reviewers(run: &Run, roles: &[String], why: Why, lines: u64) -> String {
    let why = match why {
        Why::RemovesTests => say(run, "it removes tests", "テストを削除するため"),
        Why::SmallAndExact => {
            say(run, "it is small, and you spelled it out", "小さな変更で、内容が具体的に指定されているため")
        }
        Why::TookJudgement => say(run, "it took some judgement", "判断を伴う変更のため"),
        Why::Large => say(run, "it is not small", "小さな変更ではないため"),
        Why::LargeForSome => say(
            run,
            "it is not small, and these are the reviewers that it concerns",
            "小さな変更ではなく、これらのレビューに関わるため",
        ),
    };
    let who =
        if roles.is_empty() { say(run, "the checks alone", "チェックのみ").to_owned() } else { roles.join(", ") };
    format!(
        "{} {who}: {why} ({lines} {})",
        say(run, "the revision goes to", "修正の確認:"),
        say(run, "lines changed", "行の変更")
    )
}
