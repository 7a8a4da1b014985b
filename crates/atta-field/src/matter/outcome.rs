//! How a matter ends, and what that leaves in the field.

use crate::{Deposit, FIXED, meta};
use atta_wire::{Matter, State};
use jiff::Timestamp;
use serde_json::{Map, json};

use atta_text::headline;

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

/// The facts about the run in which the integrator judged a matter.
pub struct TriageRun {
    pub id: String,
    pub state: State,
    pub created_at: i64,
    pub matter: Matter,
    /// The integrator's reasoning, if it decided that the code should stay as it is.
    pub accepted: Option<String>,
    /// The URL of the issue that the run filed.
    pub issue: Option<String>,
}

/// The pull request of the latest run that worked on the matter's issue.
pub struct Fix {
    pub url: String,
    pub state: atta_wire::PullState,
    pub updated_at: i64,
}

/// Returns `None` while the matter is still open.
pub fn outcome(run: &TriageRun, ending: Option<Ending>, fix: Option<&Fix>) -> Option<Outcome> {
    use atta_wire::PullState::{Closed, Merged};
    let settled = |name: &'static str, reason: String| Some(Outcome { name, reason, settles: true, at: None });
    let Some(issue) = &run.issue else {
        return match (run.state, &run.accepted) {
            (State::Done, Some(reasoning)) => settled("accepted", headline(&reasoning.replace('\n', " "), 500)),
            (State::Done | State::Cancelled, _) => {
                settled("refused", format!("a person declined the issue of run {}", run.id))
            }
            _ => None,
        };
    };
    match (ending, fix) {
        (_, Some(Fix { url, state: Merged, updated_at })) => {
            Some(Outcome { name: FIXED, reason: format!("{url} was merged"), settles: true, at: Some(*updated_at) })
        }
        (Some(Ending::Unwanted), _) => settled("refused", format!("{issue} was closed as unwanted")),
        (_, Some(Fix { url, state: Closed, .. })) => Some(Outcome {
            name: "refused",
            reason: format!("{url} was rejected"),
            settles: ending.is_some(),
            at: None,
        }),
        // Where *in review* is the done status, the merge is still to come.
        (Some(Ending::Done), None) => settled(FIXED, format!("{issue} was closed as done")),
        _ => None,
    }
}

/// Only for the findings that were judged. `refusal` is a refusal's strength and half-life.
pub fn aftermath(run: &TriageRun, outcome: &Outcome, refusal: (f64, f64), now: Timestamp) -> Vec<Deposit> {
    let (matter, fixed) = (&run.matter, outcome.name == FIXED);
    let cited = super::cited(matter).unwrap_or_default();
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
