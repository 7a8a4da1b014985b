//! Turns people's comments into commands. A slash command is one, and other feedback becomes a revision.

use atta_text::english;
use atta_wire::command::Action;
use atta_wire::{Command, Comment, CommentPlace, Heard, Problem, Revision, State};

use super::updates::is_watching;
use super::{slash_commands, text};
use crate::definition::Context;
use crate::model::{Change, Write, WriteKey};
use crate::run::Run;

/// What a person has asked for in one or more comments.
pub(crate) struct Request {
    /// The comments that are dealt with by this request.
    pub heard: Heard,
    /// A refusal is posted as an answer to this comment.
    pub comment: Comment,
    pub command: Result<Command, Problem>,
}

impl Request {
    fn new(comment: &Comment, ids: Vec<String>, action: Result<Action, Problem>) -> Self {
        let command = |action| Command {
            by: comment.author.clone(),
            halt: comment.halt,
            private: comment.private,
            via: atta_wire::Via::Comment.into(),
            action: Some(action),
            ..Command::default()
        };
        Self { heard: Heard { ids }, comment: comment.clone(), command: action.map(command) }
    }
}

/// Feedback waits until the work is offered. A stopped or failed run takes it only if it has `just_arrived`.
fn takes_feedback(run: &Run, context: &Context, just_arrived: bool) -> bool {
    match run.state() {
        State::Done => true,
        State::Stopped | State::Failed => just_arrived,
        State::Cancelled => false,
        State::Running | State::Waiting | State::Unspecified => is_watching(run, context.plan),
    }
}

/// Returns the first request that can be acted on now.
pub(crate) fn next_request(run: &Run, context: &Context, just_arrived: bool) -> Option<Request> {
    let takes_feedback = takes_feedback(run, context, just_arrived);
    let mut feedback = Vec::new();
    for comment in &run.pull.pending {
        let Some(action) = slash_commands::parse(comment) else {
            feedback.push(comment.clone());
            continue;
        };
        // While the run is finishing, the question that the comment answers has not been asked yet.
        if run.status.is_finishing() || (matches!(action, Ok(Action::Revise(_))) && !takes_feedback) {
            continue;
        }
        return Some(Request::new(
            comment,
            vec![comment.id.clone()],
            action.and_then(|action| in_its_place(run, comment, action)),
        ));
    }
    let first = feedback.first().filter(|_| takes_feedback)?.clone();
    let ids = feedback.iter().map(|comment| comment.id.clone()).collect();
    Some(Request::new(&first, ids, Ok(Action::Revise(Revision { comments: feedback, roles: Vec::new() }))))
}

/// A run with a ticket asks its questions there, so it refuses replies on the pull request.
fn in_its_place(run: &Run, comment: &Comment, action: Action) -> Result<Action, Problem> {
    let is_reply = match action {
        Action::Answer(_) | Action::Approve(_) => true,
        Action::Start(_)
        | Action::Resume(_)
        | Action::Cancel(_)
        | Action::Revise(_)
        | Action::Steer(_)
        | Action::Decide(_) => false,
    };
    if is_reply && comment.place() == CommentPlace::Pull && run.place_of_questions() == CommentPlace::Ticket {
        return Err(Problem::new(english!("refusal.asked_on_ticket"), english!("refusal.asked_on_ticket_hint")));
    }
    Ok(action)
}

/// Tells the comment's author what has become of their request. The run has carried it out or refused it already.
pub(crate) fn answer_request(run: &Run, comment: &Comment, refusal: Option<&Problem>) -> Vec<Change> {
    let is_announced = comment.place() == run.place_of_questions()
        && run.status.pending_halt().is_some_and(|halt| halt.state == State::Cancelled);
    match refusal {
        Some(refusal) => post(run, WriteKey::refusal_of(&comment.id), comment, text::refusal(run, comment, refusal)),
        None if is_announced || !slash_commands::is_slash_command(&comment.text) => Vec::new(),
        None => post(run, WriteKey::receipt_for(&comment.id), comment, text::receipt(run, comment)),
    }
}

/// Acknowledges the requests for a revision that have to wait, so that they are not met with silence.
pub(crate) fn receipts(run: &Run, context: &Context) -> Vec<Change> {
    let waits = |comment: &&Comment| {
        matches!(slash_commands::parse(comment), Some(Ok(Action::Revise(_))))
            && !takes_feedback(run, context, true)
            && run.state() != State::Cancelled
    };
    let receipt =
        |comment: &Comment| post(run, WriteKey::receipt_for(&comment.id), comment, text::receipt_for_later(run));
    run.pull.pending.iter().filter(waits).flat_map(receipt).collect()
}

/// A halted run moves just long enough to post the answer.
fn post(run: &Run, key: WriteKey, to: &Comment, text: String) -> Vec<Change> {
    if run.outbox.has_queued(&key) {
        return Vec::new();
    }
    let answer = Change::Queue(Write::comment(key, to.place(), text));
    [answer].into_iter().chain(run.status.halt().map(|_| Change::reopen_briefly())).collect()
}

/// Adds the feedback that is waiting, such as the line comments that came with a slash command.
pub(crate) fn with_feedback(run: &Run, revision: &Revision) -> Revision {
    let waiting = run.pull.pending.iter().filter(|comment| !slash_commands::is_slash_command(&comment.text));
    Revision { comments: revision.comments.iter().chain(waiting).cloned().collect(), roles: revision.roles.clone() }
}
