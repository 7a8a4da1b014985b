//! The writes to the tracker that follow from a run's state.

use atta_wire::write::Kind;
use atta_wire::{CommentPlace, Move, Stage, State, Ticket};

use super::{claims, text};
use crate::definition::{Effect, RunPlan};
use crate::features::acceptance;
use crate::model::{Halt, ItemKey, PullOutcome, Write, WriteKey};
use crate::run::Run;

/// A run that changes the code has said this in its claim, before it started.
pub(crate) fn started(run: &Run, plan: &RunPlan) -> Option<Write> {
    run.task().ticket().filter(|_| !plan.changes_code())?;
    Some(Write::comment(WriteKey::Started, CommentPlace::Ticket, claims::comment(run.language(), &run.header.id, None)))
}

/// Tells the ticket how the pull request has ended, so that "atta has finished this" is not its last word.
pub(crate) fn ended(run: &Run) -> Option<Write> {
    let outcome = run.pull_outcome().filter(|_| run.task().ticket().is_some())?;
    let text = text::ended(run, outcome != PullOutcome::Rejected);
    Some(Write::comment(WriteKey::released(0, &run.task().digest), CommentPlace::Ticket, text))
}

/// Returns the stage that the ticket and each child should be in. Only a flow with a `ticket` effect moves them.
pub(crate) fn moves(run: &Run, plan: &RunPlan) -> Vec<Write> {
    let Some(ticket) = run.task().ticket().filter(|_| plan.flow.has_effect(Effect::Ticket)) else { return Vec::new() };
    let handed_over = run.outbox.handed_over();
    let gives_up = |halt: &Halt| halt.state == State::Cancelled || (halt.state == State::Done && !handed_over);
    let for_all = match run.pull_outcome() {
        Some(PullOutcome::Rejected) => Some(Stage::Todo),
        Some(PullOutcome::MergedUntouched | PullOutcome::MergedAfterChanges) if handed_over => Some(Stage::Merged),
        // The pull request was merged before atta had its proof, so people decide whether to close the ticket.
        Some(PullOutcome::MergedUntouched | PullOutcome::MergedAfterChanges) => return Vec::new(),
        None => run.status.pending_halt().is_some_and(gives_up).then_some(Stage::Todo),
    };
    let stage = |is_finished: bool| for_all.unwrap_or(if is_finished { Stage::InReview } else { Stage::InProgress });
    // A flow without work items does all children at once.
    let at_once = !plan.flow.has_work_items();
    let is_finished = |key: &ItemKey| run.items.finished.contains(key) || (at_once && handed_over);
    let children = run.items.all().filter(|(key, _)| run.items.has_children() && (at_once || has_begun(run, key)));
    let children = children.filter_map(|(key, item)| Some((item.ticket()?, stage(is_finished(&key)))));
    let parents = run.task().groups.iter().chain([ticket]).map(|ticket| (ticket, stage(handed_over)));
    let unfinished = acceptance::unfinished_tickets(run);
    let last_open_stage = if plan.publishing.review_closes { Stage::InProgress } else { Stage::InReview };
    let write = |(ticket, stage): (&Ticket, Stage)| {
        let stays_open = [Stage::InReview, Stage::Merged].contains(&stage) && unfinished.contains(&ticket);
        let stage = if stays_open { last_open_stage } else { stage };
        let kind = Kind::Move(Move { ticket: ticket.id.clone(), stage: stage.into() });
        Write::new(WriteKey::Stage { ticket: ticket.id.clone() }, kind).with_version(stage.word())
    };
    children.chain(parents).map(write).collect()
}

fn has_begun(run: &Run, item: &ItemKey) -> bool {
    let mut visited = run.history.rounds.iter().map(|round| round.path.item()).chain([run.item()]);
    visited.any(|key| key.as_ref() == Some(item))
}
