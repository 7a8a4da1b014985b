//! atta's replies to the comments of reviewers and review bots.

use atta_text::headline;
use atta_text::markdown::{inert, line};
use atta_wire::event::Kind as Event;
use atta_wire::write::Kind;
use atta_wire::{Answered, Comment, CommentPlace, Finding, ThreadReply};

use super::text;
use super::updates::is_wait_step;
use crate::definition::RunPlan;
use crate::model::{Change, StepOutcome, Write, WriteKey};
use crate::run::{RoundPart, Run};

/// Returns the replies that go with new work: one in each thread, and one for each other question that has an answer.
pub(super) fn after_change(run: &Run) -> Vec<Write> {
    let outside_threads = run.pull.feedback.iter().filter(|comment| comment.thread.is_empty() && may_reply(comment));
    let answers = outside_threads.filter_map(|comment| Some(answer(comment, &best_answer(run, comment)?)));
    run.pull.assigned.iter().map(|comment| reply_to_assigned(run, comment)).chain(answers).collect()
}

/// If a revision has changed nothing, the role's words are the answer, and the run goes back to its pull request. The
/// work is as it was checked and reviewed, so no round is needed.
pub(crate) fn after_answer(run: &Run, plan: &RunPlan) -> Vec<Change> {
    let (Some(revision), [.., last]) = (&run.dialogue.revision, &run.history.rounds[..]) else { return Vec::new() };
    let Some(wait) = run.history.rounds.iter().rposition(|round| is_wait_step(plan, &round.path)) else {
        return Vec::new();
    };
    let (offered, since) = (&run.history.rounds[wait], &run.history.rounds[wait + 1..]);
    let is_as_offered = offered.tree == run.work.head.tree
        && offered.outcome.as_ref().is_none_or(|outcome| *outcome == StepOutcome::Clean)
        && run.work.conflicts.is_empty();
    let has_just_answered = last.has_writer()
        && last.outcome == Some(StepOutcome::Done)
        && since.iter().filter(|round| round.has_writer()).count() == 1;
    if revision.named || !is_as_offered || !has_just_answered {
        return Vec::new();
    }
    let summary = run.last_written().and_then(RoundPart::summary).unwrap_or_default();
    let asked = run.pull.feedback[revision.first_comment..].iter().filter(|comment| may_reply(comment));
    let (mut writes, mut left) = (Vec::new(), Vec::new());
    for comment in asked {
        match answer_to(run, comment) {
            Some(text) => writes.push(answer(comment, &text)),
            None => left.push(comment),
        }
    }
    writes.extend(match left[..] {
        [] => None,
        [only] => Some(answer(only, &summary)),
        [first, ..] => Some(Write::comment(WriteKey::reply_to(&first.id), first.place(), inert(&summary))),
    });
    let back = [Change::Record(Event::Answered(Answered {})), Change::go_to(offered.path.clone())];
    writes.into_iter().map(Change::Queue).chain(back).collect()
}

/// A request from the command line has no place for a reply, and a reply to a private note would be public.
fn may_reply(comment: &Comment) -> bool {
    comment.place() != CommentPlace::Unspecified && !comment.private
}

fn reply(comment: &Comment, body: String, resolve: bool) -> Write {
    let (key, body) = (WriteKey::reply_to(&comment.id), body.trim_end().to_owned());
    match comment.thread.as_str() {
        "" => Write::comment(key, comment.place(), body),
        thread => Write::new(key, Kind::Reply(ThreadReply { thread: thread.to_owned(), body, resolve })),
    }
}

/// Outside a thread, an answer quotes its question.
fn answer(comment: &Comment, text: &str) -> Write {
    let quoted = format!("> {}\n\n", line(&headline(&comment.text, 200)));
    reply(comment, if comment.thread.is_empty() { quoted } else { String::new() } + &inert(text), false)
}

/// A role that gives no reply to a question has usually answered it in its summary.
fn best_answer(run: &Run, comment: &Comment) -> Option<String> {
    let summary = || run.last_written().and_then(RoundPart::summary).filter(|_| comment.text.contains(['?', '？']));
    answer_to(run, comment).or_else(summary)
}

fn reply_to_assigned(run: &Run, comment: &Comment) -> Write {
    let is_from_it = |finding: &&Finding| finding.comment.as_ref().is_some_and(|own| own.id == comment.id);
    let is_worked_on = run.pull.worked_on.contains(&comment.id);
    let Some(finding) = run.review.findings.iter().find(is_from_it) else {
        // A person resolves their own thread.
        let body = match best_answer(run, comment) {
            Some(answer) => inert(&answer),
            None if is_worked_on => text::taken_up(run, ""),
            None => text::not_changed(run),
        };
        return reply(comment, body, false);
    };
    let (explanation, dispute) = (reply_under(run, &finding.id), run.review.disputes.get(&finding.id));
    let is_settled = dispute.is_some() || is_worked_on || explanation.is_some();
    let body = match dispute {
        Some(dispute) => text::left_as_it_is(run, &dispute.reason),
        None if is_settled => text::taken_up(run, &explanation.unwrap_or_default()),
        None => text::not_changed(run),
    };
    reply(comment, if comment.thread.is_empty() { format!("{}: {body}", finding.id) } else { body }, is_settled)
}

fn answer_to(run: &Run, comment: &Comment) -> Option<String> {
    reply_under(run, &run.pull.label_of(comment)?)
}

/// Returns what a writing role last said in `output.replies` under the id of a finding or the label of a comment.
fn reply_under(run: &Run, id: &str) -> Option<String> {
    run.history.parts().rev().filter(|part| part.writes).find_map(|part| {
        let output = part.output();
        let reply = output["replies"].as_array()?.iter().find(|reply| reply["finding"] == id)?;
        Some(reply["text"].as_str()?.trim().to_owned()).filter(|text| !text.is_empty())
    })
}
