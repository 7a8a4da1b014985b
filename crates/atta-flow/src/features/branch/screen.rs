//! Asks a person about work that the screen has withheld.

use atta_wire::event::Kind as Event;
use atta_wire::{Cleared, Reply, State};

use super::text;
use crate::definition::RunPlan;
use crate::model::{Change, Halt, HaltReason};
use crate::run::Run;

/// Returns `None` if nothing is withheld.
pub(crate) fn question(run: &Run, plan: &RunPlan) -> Option<Halt> {
    let concerns = Some(run.work.concerns()).filter(|concerns| !concerns.is_empty())?;
    let question = Halt::asking(HaltReason::Screen, text::screen_question(run, concerns), &["approve"]);
    Some(question.with_text_answer(plan.flow.reenter.is_some()))
}

/// A run must not end as done while its work is withheld.
pub(crate) fn question_instead_of(halt: &Halt, run: &Run, plan: &RunPlan) -> Option<Halt> {
    question(run, plan).filter(|_| halt.state == State::Done && !run.is_abandoned_by(halt) && run.item().is_none())
}

/// An answer in words sends the work back. An approval clears the concerns.
pub(crate) fn after_reply(run: &Run, plan: &RunPlan, reply: &Reply) -> Change {
    match plan.flow.reenter.as_ref().filter(|_| reply.choice.is_empty()) {
        Some(reenter) => Change::go_to(reenter),
        None => {
            let keys = run.work.concerns().iter().map(|concern| concern.key.clone()).collect();
            Change::Record(Event::Cleared(Cleared { keys }))
        }
    }
}
