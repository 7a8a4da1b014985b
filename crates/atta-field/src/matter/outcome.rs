//! How a matter ends, and what that leaves in the field.

use crate::{Deposit, FIXED, meta};
use atta_wire::State;
use jiff::Timestamp;
use serde_json::{Map, json};

use atta_flow::features::triage::{Class, class, filed, of, reasoning};
use atta_flow::run::Run;
use atta_flow::text::headline;

/// Of atta's own negative deposits.
const WORKER: &str = "integrator";
const COOLING_DAYS: f64 = 14.0;
pub(super) const RETURNS_WHEN: &str =
    "a new finding, or this one markedly stronger, brings the location over the threshold; or this refusal has faded";

/// How its issue has been closed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Done,
    Unwanted,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    /// Each leaves its deposits once.
    pub name: &'static str,
    pub reason: String,
    /// A rejected pull request leaves its issue open.
    pub settles: bool,
    /// When, if that is known.
    pub at: Option<i64>,
}

/// `fix` is the latest run of its issue.
pub fn outcome(run: &Run, ending: Option<Ending>, fix: Option<&Run>) -> Option<Outcome> {
    let settled = |name: &'static str, reason: String| Some(Outcome { name, reason, settles: true, at: None });
    let Some(issue) = filed(run) else {
        return match run.state() {
            State::Done if class(run) == Some(Class::A) => {
                settled("accepted", headline(&reasoning(run).replace('\n', " "), 500))
            }
            State::Done | State::Cancelled => {
                settled("refused", format!("a person declined the issue of run {}", run.id))
            }
            _ => None,
        };
    };
    let pull = fix.and_then(|fix| Some((&fix.outside.pull.as_ref()?.url, fix.outside.outcome())));
    match (ending, pull) {
        (_, Some((url, Some(how)))) if how != "rejected" => Some(Outcome {
            name: FIXED,
            reason: format!("{url} was merged"),
            settles: true,
            at: fix.map(|fix| fix.updated_at),
        }),
        (Some(Ending::Unwanted), _) => settled("refused", format!("{} was closed as unwanted", issue.url)),
        (_, Some((url, Some(_)))) => Some(Outcome {
            name: "refused",
            reason: format!("{url} was rejected"),
            settles: ending.is_some(),
            at: None,
        }),
        // Where *in review* is the done status, the merge is still to come.
        (Some(Ending::Done), None) => settled(FIXED, format!("{} was closed as done", issue.url)),
        _ => None,
    }
}

/// Only for the findings that were judged. `refusal` is a refusal's strength and half-life.
pub fn aftermath(run: &Run, outcome: &Outcome, refusal: (f64, f64), now: Timestamp) -> Vec<Deposit> {
    let (matter, fixed) = (of(run), outcome.name == FIXED);
    let cited = super::cited(&matter).unwrap_or_default();
    // A refusal answers what was known when the matter was taken up, and not what has come since.
    let at =
        Timestamp::from_microsecond(if fixed { outcome.at.unwrap_or(now.as_microsecond()) } else { run.created_at })
            .unwrap_or(now);
    let deposit = |finding: &String| {
        let signal = cited.iter().find(|cited| cited.metadata.get(meta::FINGERPRINT).is_some_and(|own| own == finding));
        // A function or an endpoint is also ranked by itself, so it cools too.
        let part = signal.filter(|signal| fixed && signal.scope != matter.scope);
        let heat = signal.map_or(matter.strength / matter.findings.len() as f64, |signal| signal.strength);
        let (strength, half_life_days) = if fixed { (-heat.clamp(0.1, 100.0), COOLING_DAYS) } else { refusal };
        let facts = [
            (meta::CATEGORY, outcome.name),
            (meta::FINGERPRINT, finding),
            (meta::REASON, &outcome.reason),
            (meta::RETURNS_WHEN, if fixed { "it occurs again after the fix" } else { RETURNS_WHEN }),
            (meta::SOURCE, &run.id),
        ];
        let mut metadata: Map<_, _> = facts.into_iter().map(|(key, value)| (key.to_owned(), json!(value))).collect();
        metadata
            .extend(part.and_then(|part| Some((meta::FRAMES.to_owned(), part.metadata.get(meta::FRAMES)?.clone()))));
        let (scope, location) = part.map_or((&matter.scope, &matter.location), |part| (&part.scope, &part.location));
        let id = format!("{}:{}:{:.16}", run.id, outcome.name, atta_wire::digest(finding));
        Deposit {
            scope: scope.clone(),
            location: location.clone(),
            worker: WORKER.to_owned(),
            strength,
            half_life_days,
            metadata,
            id,
            at,
        }
    };
    matter.findings.iter().map(deposit).filter(|deposit| deposit.strength < 0.0).collect()
}
