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
            action: Some(action),
            ..Command::default()
        };
        Self { heard: Heard { ids }, comment: comment.clone(), command: action.map(command) }
    }
}

/// Returns the first request that can be acted on now. Feedback waits until the work is offered.
///
/// A stopped or failed run takes feedback only if it has `just_arrived`.
pub(crate) fn next_request(run: &Run, context: &Context, just_arrived: bool) -> Option<Request> {
    let takes_feedback = match run.state() {
        State::Done => true,
        State::Stopped | State::Failed => just_arrived,
        State::Cancelled => false,
        State::Running | State::Waiting | State::Unspecified => is_watching(run, context.plan),
    };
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
        Action::Start(_) | Action::Resume(_) | Action::Cancel(_) | Action::Revise(_) | Action::Decide(_) => false,
    };
    if is_reply && comment.place() == CommentPlace::Pull && run.task().ticket().is_some() {
        return Err(Problem::new(english!("refusal.asked_on_ticket"), english!("refusal.asked_on_ticket_hint")));
    }
    Ok(action)
}

/// Answers the comment. A halted run moves just long enough to post that answer.
pub(crate) fn refuse_request(run: &Run, comment: &Comment, refusal: &Problem) -> Vec<Change> {
    let answer = Write::comment(WriteKey::refusal_of(&comment.id), comment.place(), text::refusal(comment, refusal));
    [Change::Queue(answer)].into_iter().chain(run.status.halt().map(|_| Change::reopen_briefly())).collect()
}

/// Adds the feedback that is waiting, such as the line comments that came with a slash command.
pub(crate) fn with_feedback(run: &Run, revision: &Revision) -> Revision {
    let waiting = run.pull.pending.iter().filter(|comment| !slash_commands::is_slash_command(&comment.text));
    Revision { comments: revision.comments.iter().chain(waiting).cloned().collect(), roles: revision.roles.clone() }
}
