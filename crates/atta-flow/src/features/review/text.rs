//! The questions of the review gates, and the comment that names a revision's reviewers.

use atta_text::message;
use atta_wire::Finding;
use serde::Deserialize;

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
        paragraphs.extend(ticket::plan::describe(run, &part.output()));
        let tasks = ticket::text::tasks(run, &part.output()).into_iter().zip(1_u32..);
        paragraphs.extend(tasks.map(|(task, number)| format!("# {number}. {}\n\n{}", task.title, task.body)));
    }
    paragraphs.join("\n\n")
}

pub(super) fn open_decisions(run: &Run, open: &[OpenDecision]) -> String {
    let decisions = Vec::from_iter(open.iter().map(|one| (&one.question, &one.alternatives, &one.choice)));
    message!(run.language(), "review.open_decisions", decisions)
}

pub(super) fn design_approval(run: &Run, design: &[String]) -> String {
    message!(run.language(), "review.design_approval", design)
}

/// Each finding comes with the reason for which it is disputed.
pub(super) fn disputes<'a>(run: &Run, disputes: impl Iterator<Item = (&'a Finding, &'a str)>) -> String {
    let disputes = disputes.map(|(finding, reason)| {
        let heading = format!("{} ({}) {}", finding.id, finding.role, finding.place());
        (heading.trim_end().to_owned(), &finding.text, reason)
    });
    message!(run.language(), "review.disputes", disputes = Vec::from_iter(disputes))
}

pub(super) fn chosen_reviewers(run: &Run, roles: &[String], why: Why, lines: u64) -> String {
    let language = run.language();
    let why = match why {
        Why::RemovesTests => message!(language, "review.revision_removes_tests"),
        Why::SmallAndExact => message!(language, "review.revision_small_and_exact"),
        Why::TookJudgement => message!(language, "review.revision_took_judgement"),
        Why::Large => message!(language, "review.revision_large"),
        Why::LargeForSome => message!(language, "review.revision_large_for_some"),
    };
    message!(language, "review.chosen_reviewers", roles, why, lines)
}
