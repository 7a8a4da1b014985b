//! Decides how a triage run's issue ended, and which deposits that leaves in the field.

use atta_text::{english, headline};
use atta_wire::{HotLocation, State};
use jiff::Timestamp;
use serde_json::{Map, json};

use crate::{Deposit, FIXED, meta};

/// The source of the negative deposits that atta makes itself.
pub const WORKER: &str = "integrator";
pub(super) const FIX_HALF_LIFE_DAYS: f64 = 14.0;
/// With its location, these decide where a deposit lands.
pub(super) const SITE_KEYS: [&str; 4] = [meta::FRAMES, meta::STACK, meta::SERVICE, meta::PROJECT];

/// How an issue was closed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Done,
    Unwanted,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Resolution {
    /// The integrator decided that the code should stay as it is.
    Accepted,
    /// A person declined the issue or its fix.
    Refused,
    Fixed,
}

impl Resolution {
    /// The word is stored, as the deposits' category and in their ids.
    pub fn word(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Refused => "refused",
            Self::Fixed => FIXED,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    /// Each resolution leaves its deposits only once.
    pub resolution: Resolution,
    pub reason: String,
    /// This is false if the issue stays open, as after a rejected pull request.
    pub settles: bool,
    /// The time of the outcome, if it is known.
    pub at: Option<i64>,
}

/// The facts about one triage run.
#[derive(Clone)]
pub struct TriageRun {
    pub id: String,
    pub state: State,
    pub created_at: i64,
    /// The run's own location, and then those that it has taken in. Each has the findings that the outcome is about.
    pub places: Vec<HotLocation>,
    /// The integrator's reasoning, if it decided that the code should stay as it is.
    pub accepted: Option<String>,
    /// Its reason is that the fault is fixed already.
    pub gone: bool,
    /// The URL of the issue that the run filed or joined.
    pub issue: Option<String>,
}

/// The pull request of the latest run that worked on the triage run's issue.
pub struct Fix {
    pub url: String,
    pub state: atta_wire::PullState,
    pub updated_at: i64,
}

/// Returns `None` while there is no outcome yet.
pub fn outcome(run: &TriageRun, ending: Option<Ending>, fix: Option<&Fix>) -> Option<Outcome> {
    use atta_wire::PullState::{Closed, Merged};
    let settled = |resolution, reason| Some(Outcome { resolution, reason, settles: true, at: None });
    let Some(issue) = &run.issue else {
        return match (run.state, &run.accepted) {
            // The judgement was about the code and the signals of the run's start.
            (State::Done, Some(reasoning)) if run.gone => Some(Outcome {
                resolution: Resolution::Fixed,
                reason: english!("field.gone", reason = headline(&reasoning.replace('\n', " "), 500)),
                settles: true,
                at: Some(run.created_at),
            }),
            (State::Done, Some(reasoning)) => {
                settled(Resolution::Accepted, headline(&reasoning.replace('\n', " "), 500))
            }
            (State::Done | State::Cancelled, _) => {
                settled(Resolution::Refused, english!("field.declined", run = run.id))
            }
            (State::Unspecified | State::Running | State::Waiting | State::Stopped | State::Failed, _) => None,
        };
    };
    match (ending, fix) {
        (_, Some(Fix { url, state: Merged, updated_at })) => Some(Outcome {
            resolution: Resolution::Fixed,
            reason: english!("field.merged", url),
            settles: true,
            at: Some(*updated_at),
        }),
        (Some(Ending::Unwanted), _) => settled(Resolution::Refused, english!("field.closed_unwanted", issue)),
        (_, Some(Fix { url, state: Closed, .. })) => Some(Outcome {
            resolution: Resolution::Refused,
            reason: english!("field.rejected", url),
            settles: ending.is_some(),
            at: None,
        }),
        // If *in review* is the tracker's done status, an issue can be closed while its pull request is open. So it
        // counts as fixed here only if it has none.
        (Some(Ending::Done), None) => settled(Resolution::Fixed, english!("field.closed_done", issue)),
        (Some(Ending::Done), Some(_)) | (None, _) => None,
    }
}

/// Returns a deposit for each finding that the run judged. `refusal` is the strength and half-life of a refusal.
pub fn outcome_deposits(run: &TriageRun, outcome: &Outcome, refusal: (f64, f64), now: Timestamp) -> Vec<Deposit> {
    (0..run.places.len()).flat_map(|place| deposits_at(run, place, outcome, refusal, now)).collect()
}

fn deposits_at(run: &TriageRun, place: usize, outcome: &Outcome, refusal: (f64, f64), now: Timestamp) -> Vec<Deposit> {
    let (subject, fixed) = (&run.places[place], outcome.resolution == Resolution::Fixed);
    // One finding can be at several of the places, and each of its deposits needs an id of its own.
    let suffix = if place == 0 { String::new() } else { format!(":{place}") };
    let cited = super::cited(subject).unwrap_or_default();
    // A refusal is dated at the start of the run, so it does not cover signals that came later.
    let at =
        Timestamp::from_microsecond(if fixed { outcome.at.unwrap_or(now.as_microsecond()) } else { run.created_at })
            .unwrap_or(now);
    let deposit = |finding: &String| {
        let signal = cited.iter().find(|cited| cited.metadata.get(meta::FINGERPRINT).is_some_and(|own| own == finding));
        // A function or an endpoint has its own rank, so the fix deposit goes there. It then also counts for the file.
        let part = signal.filter(|signal| fixed && signal.scope != subject.scope);
        let heat = signal.map_or(subject.strength / subject.findings.len() as f64, |signal| signal.strength);
        let (strength, half_life_days) = if fixed { (-heat.clamp(0.1, 100.0), FIX_HALF_LIFE_DAYS) } else { refusal };
        let returns_when =
            if fixed { english!("field.fix_returns_when") } else { english!("field.refusal_returns_when") };
        let facts = [
            (meta::CATEGORY, outcome.resolution.word()),
            (meta::FINGERPRINT, finding),
            (meta::REASON, &outcome.reason),
            (meta::RETURNS_WHEN, &returns_when),
            (meta::SOURCE, &run.id),
            (meta::RUN, &run.id),
        ];
        let mut metadata: Map<_, _> = facts.into_iter().map(|(key, value)| (key.to_owned(), json!(value))).collect();
        for key in SITE_KEYS {
            metadata.extend(part.and_then(|part| Some((key.to_owned(), part.metadata.get(key)?.clone()))));
        }
        let (scope, location) = part.map_or((&subject.scope, &subject.location), |part| (&part.scope, &part.location));
        let id = format!("{}:{}:{:.16}{suffix}", run.id, outcome.resolution.word(), atta_wire::digest(finding));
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
    subject.findings.iter().map(deposit).filter(|deposit| deposit.strength < 0.0).collect()
}
