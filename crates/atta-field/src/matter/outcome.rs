//! How a matter ends, and what that leaves in the field.

use crate::{Deposit, FIXED, meta};
use atta_wire::State;
use jiff::Timestamp;
use serde_json::{Map, json};

use atta_flow::matter::{Class, class, filed, of, reasoning};
use atta_flow::run::Run;
use atta_flow::text::headline;

/// Of atta's own negative deposits.
const WORKER: &str = "integrator";
const COOLING_DAYS: f64 = 14.0;
const RETURNS_WHEN: &str =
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
}

/// `fix` is the latest run of its issue.
pub fn outcome(run: &Run, ending: Option<Ending>, fix: Option<&Run>) -> Option<Outcome> {
    let settled = |name: &'static str, reason: String| Some(Outcome { name, reason, settles: true });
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
        (_, Some((url, Some(how)))) if how != "rejected" => settled(FIXED, format!("{url} was merged")),
        (Some(Ending::Unwanted), _) => settled("refused", format!("{} was closed as unwanted", issue.url)),
        (_, Some((url, Some(_)))) => {
            Some(Outcome { name: "refused", reason: format!("{url} was rejected"), settles: ending.is_some() })
        }
        // Where *in review* is the done status, the merge is still to come.
        (Some(Ending::Done), None) => settled(FIXED, format!("{} was closed as done", issue.url)),
        _ => None,
    }
}

/// `refusal` is a refusal's strength and half-life.
pub fn aftermath(run: &Run, outcome: &Outcome, refusal: (f64, f64), at: Timestamp) -> Vec<Deposit> {
    let matter = of(run);
    let deposit = |finding: Option<&String>, (strength, half_life_days): (f64, f64), returns: &str| {
        let facts = [
            (meta::CATEGORY, outcome.name),
            (meta::REASON, &outcome.reason),
            (meta::RETURNS_WHEN, returns),
            (meta::SOURCE, &run.id),
        ];
        let facts = facts.into_iter().chain(finding.map(|finding| (meta::FINGERPRINT, finding.as_str())));
        Deposit {
            scope: matter.scope.clone(),
            location: matter.location.clone(),
            worker: WORKER.to_owned(),
            strength,
            half_life_days,
            metadata: facts.map(|(key, value)| (key.to_owned(), json!(value))).collect::<Map<_, _>>(),
            id: format!("{}:{}:{:.16}", run.id, outcome.name, atta_wire::digest(finding.map_or("", String::as_str))),
            at,
        }
    };
    match outcome.name {
        FIXED => {
            let cooling = |strength: f64| {
                deposit(
                    None,
                    (-strength.clamp(0.1, 100.0), COOLING_DAYS),
                    "signals that are newer than the fix reach the threshold",
                )
            };
            // A function or an endpoint is also ranked by itself.
            let cited: Vec<Deposit> = serde_json::from_str(&matter.deposits).unwrap_or_default();
            let part = |(index, part): (usize, Deposit)| {
                let mut own = cooling(part.strength);
                own.metadata.extend(part.metadata.into_iter().filter(|(key, _)| key == meta::FRAMES));
                Deposit { scope: part.scope, location: part.location, id: format!("{}:{index}", own.id), ..own }
            };
            let mut all: Vec<Deposit> =
                cited.into_iter().filter(|cited| cited.scope != matter.scope).enumerate().map(part).collect();
            all.push(cooling(matter.strength + all.iter().map(|part| part.strength).sum::<f64>()));
            all
        }
        _ if refusal.0 >= 0.0 => Vec::new(),
        _ => matter.findings.iter().map(|finding| deposit(Some(finding), refusal, RETURNS_WHEN)).collect(),
    }
}
