//! What the integrator has concluded about a location.

use atta_text::markdown::line;
use atta_wire::{HotLocation, State, Ticket};
use serde_json::Value;

use super::join;
pub(super) use super::judgement::judgement;
pub use super::judgement::of;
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

/// Returns the positions of the related candidates that the integrator has named in `output.also`.
pub(super) fn taken_in(run: &Run) -> Vec<usize> {
    // A run is cancelled for a reason at its own location, so the others must be judged again.
    let subject = run.task().hot_location().filter(|_| run.state() != State::Cancelled);
    let Some((subject, output)) = subject.zip(judgement(run).map(RoundPart::output)) else { return Vec::new() };
    let named = Vec::from_iter(output["also"].as_array().into_iter().flatten().filter_map(Value::as_str));
    // A model may copy a location with the marks around it, or add a line or a function.
    let is_named = |other: &HotLocation| {
        named.iter().any(|name| {
            let name = name.trim().trim_matches('`').trim_start_matches("./");
            let rest = name.strip_prefix(&other.location);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '#'])) || name == line(&other.location)
        })
    };
    subject.related.iter().enumerate().filter(|(_, other)| is_named(other)).map(|(index, _)| index).collect()
}

/// Returns true if new evidence overrules an earlier refusal at one of the matter's locations.
pub(super) fn has_returned(run: &Run) -> bool {
    let Some(subject) = run.task().hot_location() else { return false };
    subject.returned || taken_in(run).into_iter().any(|index| subject.related[index].returned)
}

/// Returns true if the integrator says that the fault is fixed already.
pub fn is_gone(run: &Run) -> bool {
    judgement(run).map(RoundPart::output).is_some_and(|output| output["class"] == "A" && output["gone"] == true)
}

/// Returns true if the integrator calls a fault gone that has outlasted such a judgement.
pub(super) fn came_back(run: &Run) -> bool {
    let Some(subject) = run.task().hot_location().filter(|_| is_gone(run)) else { return false };
    subject.came_back || taken_in(run).into_iter().any(|index| subject.related[index].came_back)
}

/// If new evidence overrules an earlier refusal, a person decides, whatever the integrator says. So does a person
/// decide what to do about a whole folder.
pub fn class(run: &Run) -> Option<Class> {
    let is_folder = run.task().hot_location().is_some_and(|subject| subject.scope == "folder");
    Some(match judgement(run)?.output()["class"].as_str()?.parse().unwrap_or(Class::C) {
        Class::A | Class::B1 if has_returned(run) => Class::B2,
        Class::A if came_back(run) => Class::C,
        Class::B1 if is_folder => Class::B2,
        // The role took the trouble for real, and the issue that it named does not cover it.
        Class::A if join::named(run).is_some() && join::wanted(run).is_none() => Class::C,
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

/// Returns the issue or the pull request whose end is the end of the run's matter. The run has filed or joined it.
pub fn followed(run: &Run) -> Option<&Ticket> {
    filed(run).or_else(|| join::joined(run)?.ticket.as_ref())
}

/// Returns the owners of the code in the issue that the run has filed.
pub(crate) fn owners_of_issue(run: &Run) -> impl Iterator<Item = &String> {
    run.outbox.delivered.values().flat_map(|delivery| &delivery.owners)
}
