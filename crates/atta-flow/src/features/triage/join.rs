//! Looks for an issue that covers the matter by the integrator's own terms, and joins the one that it names.

use atta_text::english;
use atta_wire::write::Kind;
use atta_wire::{Brief, Join, Joined, Lookup};
use serde_json::Value;

use super::judgement::{judgement, of};
use crate::model::{Progress, StepOutcome, Write, WriteKey};
use crate::run::Run;

const MAX_TERMS: usize = 6;
const TERM_CHARS: usize = 200;
/// After so many issues that could not be joined, the run files its own.
const MAX_TRIES: usize = 2;

/// Returns `output.same_as`.
pub(super) fn named(run: &Run) -> Option<String> {
    match &judgement(run)?.output()["same_as"] {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        Value::Null | Value::Bool(_) | Value::Array(_) | Value::Object(_) => None,
    }
}

/// Returns what the integrator has named, unless the run has found that it cannot join it.
pub(super) fn wanted(run: &Run) -> Option<String> {
    let refused =
        run.outbox.queued.iter().filter_map(|write| match (&write.kind, run.outbox.delivered.get(&write.key)) {
            (Kind::Join(join), Some(delivery)) if delivery.joined.is_none() => Some(&join.reference),
            _ => None,
        });
    let refused = Vec::from_iter(refused);
    named(run).filter(|reference| refused.len() < MAX_TRIES && !refused.contains(&reference))
}

pub fn joined(run: &Run) -> Option<&Joined> {
    run.outbox.delivered.values().find_map(|delivery| delivery.joined.as_ref())
}

fn key(run: &Run, name: &str) -> WriteKey {
    WriteKey::in_round(name, run.history.rounds.len())
}

pub(super) fn ask_to_join(run: &Run, reference: String) -> Progress {
    Progress::Queue(vec![Write::new(key(run, "join"), Kind::Join(Join { reference }))])
}

/// Returns the gate's outcome if it has asked to join an issue in this round.
pub(super) fn after_joining(run: &Run) -> Option<Progress> {
    let delivery = run.outbox.delivered.get(&key(run, "join"))?;
    Some(match delivery.joined.as_ref().and_then(|joined| joined.ticket.as_ref()) {
        Some(ticket) => Progress::outcome(StepOutcome::Issue, english!("step.joined", url = ticket.url)),
        None => Progress::objection(StepOutcome::Answered, english!("step.not_joined", cause = delivery.answer)),
    })
}

fn lookup(run: &Run) -> Option<&Write> {
    run.outbox.queued.iter().find(|write| matches!(write.kind, Kind::Lookup(_)))
}

fn found(run: &Run) -> Option<&str> {
    Some(run.outbox.delivered.get(&lookup(run)?.key)?.answer.as_str()).filter(|found| !found.is_empty())
}

/// Searches once in a run. The role judges again only if the search finds something that it has not seen.
pub(super) fn search(run: &Run) -> Option<Progress> {
    if let Some(write) = lookup(run) {
        let is_news = write.key == key(run, "lookup") && found(run).is_some();
        return is_news.then(|| Progress::objection(StepOutcome::Answered, english!("step.issues_found")));
    }
    let output = judgement(run).filter(|_| named(run).is_none())?.output();
    let terms = output["search_terms"].as_array()?.iter().filter_map(Value::as_str).map(str::trim);
    let terms = terms.filter(|term| !term.is_empty()).take(MAX_TERMS);
    let terms = Vec::from_iter(terms.map(|term| term.chars().take(TERM_CHARS).collect::<String>()));
    let lookup = (!terms.is_empty()).then(|| Lookup { terms, shown: of(run).shown_issues })?;
    Some(Progress::Queue(vec![Write::new(key(run, "lookup"), Kind::Lookup(lookup))]))
}

/// Strangers write issues, so what the search found goes into the task, which the prompt fences.
pub(crate) fn add_found_issues(run: &Run, brief: &mut Brief) {
    if let Some((task, found)) = brief.task.as_mut().zip(found(run)) {
        task.body += &format!("\n{}\n", english!("field.found_by_terms", found));
    }
}
