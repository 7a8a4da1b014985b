//! A person's "not now" for a location.

use std::collections::BTreeSet;

use atta_text::english;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::outcome::Resolution;
use crate::{Deposit, Hotspot, RESTORED, Settings, Situation, meta};

pub const WORKER: &str = "person";

fn by_person(
    place: &Hotspot,
    (strength, half_life_days): (f64, f64),
    facts: &[(&str, &str)],
    at: Timestamp,
) -> Deposit {
    Deposit {
        scope: place.scope.clone(),
        location: place.location.clone(),
        worker: WORKER.to_owned(),
        strength,
        half_life_days,
        metadata: facts.iter().map(|(key, value)| ((*key).to_owned(), json!(value))).collect(),
        id: String::new(),
        at,
    }
}

/// Returns one refusal for each live finding, so that a new finding there still counts. `refusal` is a strength and a
/// half-life.
pub fn not_now(
    place: &Hotspot,
    situation: &Situation,
    (by, reason): (&str, &str),
    refusal: (f64, f64),
    settings: &Settings,
    now: Timestamp,
) -> Vec<Deposit> {
    let lasts = SignedDuration::from_secs_f64(settings.refusal_half_lives * refusal.1 * 86_400.0);
    let until = now.checked_add(lasts).unwrap_or(Timestamp::MAX).strftime("%F");
    let returns_when = english!("field.not_now_returns_when", until);
    let refuse = |finding: &String| {
        let facts = [
            (meta::CATEGORY, Resolution::Refused.word()),
            (meta::FINGERPRINT, finding),
            (meta::REASON, reason),
            (meta::RETURNS_WHEN, &returns_when),
            (meta::SOURCE, by),
        ];
        by_person(place, refusal, &facts, now)
    };
    BTreeSet::from_iter(situation.findings.iter().map(|finding| &finding.fingerprint)).into_iter().map(refuse).collect()
}

/// Returns when the last "not now" of the location ends, if one applies.
pub fn set_aside_until(situation: &Situation) -> Option<Timestamp> {
    situation.refusals.iter().filter(|refusal| refusal.worker == WORKER).map(|refusal| refusal.until).max()
}

/// Returns the deposit that takes back every "not now" of the location, or `None` if there is none.
pub fn undo_not_now(place: &Hotspot, situation: &Situation, by: &str, now: Timestamp) -> Option<Deposit> {
    let own = situation.refusals.iter().filter(|refusal| refusal.worker == WORKER);
    // It must be kept for as long as the refusals would last.
    let days = own.map(|refusal| refusal.until.duration_since(refusal.at).as_secs_f64() / 86_400.0).reduce(f64::max)?;
    let facts = [(meta::CATEGORY, RESTORED), (meta::REASON, &english!("field.restored")), (meta::SOURCE, by)];
    Some(by_person(place, (0.0, days.clamp(1.0, *crate::limits::HALF_LIFE_DAYS.end())), &facts, now))
}

/// Returns true if a refusal covers all the findings that a run has been judging since the time `began`.
pub fn holds(situation: &Situation, findings: &[String], began: i64) -> bool {
    let is_live = situation.findings.iter().any(|live| findings.contains(&live.fingerprint));
    // An older refusal of the whole location was already in the score that made it a candidate.
    situation.refusals.iter().any(|refusal| !is_live || (situation.suppressed && refusal.at.as_microsecond() >= began))
}
