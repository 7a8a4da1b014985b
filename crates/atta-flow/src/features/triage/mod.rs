//! A matter: one hot location, from the integrator's look at it to the end of its issue.

mod issue;
mod owners;

use atta_wire::{Matter, Ticket};
pub use issue::issue;
pub use owners::{OWNER_FILES, owners};

use crate::run::{Run, Turn};

pub const FLOW: &str = "integrate";
/// In an issue that is for people, where no filter would keep the loop from it.
pub const NEEDS_PERSON: &str = "atta:needs-person";

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub enum Class {
    A,
    B1,
    B2,
    C,
}

fn judgement(run: &Run) -> Option<&Turn> {
    run.turns().rfind(|turn| turn.output()["class"].is_string())
}

/// What overrules a refusal is a person's to decide, whatever the integrator says.
pub fn class(run: &Run) -> Option<Class> {
    let returned = run.task.matter.as_ref().is_some_and(|matter| matter.returned);
    Some(match judgement(run)?.output()["class"].as_str()? {
        "A" | "B1" if returned => Class::B2,
        "A" => Class::A,
        "B1" => Class::B1,
        "B2" => Class::B2,
        _ => Class::C,
    })
}

pub fn reasoning(run: &Run) -> String {
    judgement(run).and_then(Turn::summary).unwrap_or_default()
}

pub fn filed(run: &Run) -> Option<&Ticket> {
    run.outside.delivered.values().find_map(|delivery| delivery.ticket.as_ref())
}

pub fn of(run: &Run) -> Matter {
    run.task.matter.clone().unwrap_or_default()
}
