//! What the integrator has concluded about a location.

use atta_wire::{HotLocation, Ticket};

use crate::run::{RoundPart, Run};

pub const FLOW: &str = "integrate";
/// An issue that people must decide on holds this marker, if no filter would keep the ticket loop from taking it.
pub const NEEDS_PERSON: &str = "atta:needs-person";

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, strum::EnumString)]
pub enum Class {
    /// The location needs no work.
    A,
    /// The fix is clear, so the ticket loop may take the issue.
    B1,
    /// A person has to decide first.
    B2,
    /// The cause is not known yet.
    C,
}

pub(super) fn judgement(run: &Run) -> Option<&RoundPart> {
    run.history.parts().rfind(|part| part.output()["class"].is_string())
}

/// If new evidence overrules an earlier refusal, a person decides, whatever the integrator says.
pub fn class(run: &Run) -> Option<Class> {
    let returned = run.task().hot_location().is_some_and(|subject| subject.returned);
    Some(match judgement(run)?.output()["class"].as_str()?.parse().unwrap_or(Class::C) {
        Class::A | Class::B1 if returned => Class::B2,
        class => class,
    })
}

pub fn reasoning(run: &Run) -> String {
    judgement(run).and_then(RoundPart::summary).unwrap_or_default()
}

/// Returns the issue that the run has filed.
pub fn filed(run: &Run) -> Option<&Ticket> {
    run.outbox.delivered.values().find_map(|delivery| delivery.ticket.as_ref())
}

/// Returns the location that the run judges. It is empty for a run that is not a triage run.
pub fn of(run: &Run) -> HotLocation {
    run.task().hot_location().cloned().unwrap_or_default()
}
