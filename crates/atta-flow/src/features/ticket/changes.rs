//! Reacts to a ticket that is edited or closed during its run.

use atta_text::english;
use atta_wire::event::Kind as Event;
use atta_wire::write::Kind;
use atta_wire::{Reply, State, TicketNews};

use super::text;
use crate::definition::RunPlan;
use crate::model::{Change, Halt, HaltReason, KeyRole};
use crate::run::Run;

/// Returns true if an edit or a closure of the ticket matters now. atta's own filing and hand-over change the ticket
/// too, so it is not watched after those.
pub fn is_watched(run: &Run) -> bool {
    let handed_over = run.outbox.delivered.keys().any(|key| key.role() == KeyRole::HandsTicketOver);
    let files_children = run.outbox.queued.iter().any(|write| matches!(write.kind, Kind::Filing(_)));
    run.task().ticket().is_some() && !handed_over && !files_children && run.state() != State::Done
}

pub(crate) fn is_news(run: &Run, news: &TicketNews) -> bool {
    let is_known = news.closed == run.items.ticket_closed && news.edited == run.items.edited;
    // A poll that was under way while a person answered must not raise the same question again.
    let is_answered = news.edited.as_ref().is_some_and(|edited| edited.digest == run.task().digest);
    let outlasts_watch = news.taken_by != run.items.taken_by || !news.last_digest.is_empty();
    outlasts_watch || (!is_known && !is_answered && is_watched(run))
}

/// A ticket that is closed or taken over cancels its run at once.
pub(crate) fn after_closure(run: &Run) -> Option<Change> {
    let halt = match run.items.taken_by.as_str() {
        "" => Halt::new(State::Cancelled, HaltReason::TicketClosed, english!("halt.ticket_closed")),
        run => Halt::new(State::Cancelled, HaltReason::TakenOver, english!("halt.taken_over", run)),
    };
    match run.state() {
        State::Running | State::Unspecified => Some(Change::replace_halt(halt)),
        State::Waiting | State::Stopped | State::Failed => Some(Change::Record(Event::Halted(halt.into()))),
        State::Done | State::Cancelled => None,
    }
}

/// Once the pull request has ended, nobody could answer, because the run takes no more commands.
pub(crate) fn question_about_edit(run: &Run) -> Option<Change> {
    run.items.edited.as_ref().filter(|_| !run.pull.has_ended())?;
    Some(Change::Halt(Halt::asking(HaltReason::TicketChanged, text::edit_question(run), &["restart", "ignore"])))
}

pub(crate) fn after_reply(plan: &RunPlan, reply: &Reply) -> Option<Change> {
    (reply.choice == "restart").then(|| Change::go_to(&plan.flow.start))
}
