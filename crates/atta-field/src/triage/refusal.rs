//! A person's "not now" for a location.

use std::collections::BTreeSet;

use atta_text::english;
use jiff::Timestamp;
use serde_json::{Map, json};

use super::outcome::Resolution;
use crate::{Deposit, meta};

const MOST_FINDINGS: usize = 100;

/// Returns one refusal for each finding among `deposits`, so that a new finding there still counts. `refusal` is a
/// strength and a half-life.
pub fn not_now(
    scope: &str,
    location: &str,
    deposits: &[Deposit],
    by: &str,
    reason: &str,
    refusal: (f64, f64),
    now: Timestamp,
) -> Vec<Deposit> {
    let finding = |deposit: &Deposit| {
        let metadata_text = |key: &str| deposit.metadata.get(key)?.as_str().filter(|text| !text.is_empty());
        let unnamed = || {
            metadata_text(meta::CATEGORY)
                .map_or(deposit.worker.clone(), |category| format!("{}:{category}", deposit.worker))
        };
        metadata_text(meta::FINGERPRINT).map_or_else(unnamed, str::to_owned)
    };
    let findings: BTreeSet<String> = deposits.iter().filter(|deposit| deposit.strength > 0.0).map(finding).collect();
    let refuse = |finding: String| {
        let facts = [
            (meta::CATEGORY, Resolution::Refused.word()),
            (meta::FINGERPRINT, &finding),
            (meta::REASON, reason),
            (meta::RETURNS_WHEN, &english!("field.refusal_returns_when")),
            (meta::SOURCE, by),
        ];
        let metadata: Map<_, _> = facts.into_iter().map(|(key, value)| (key.to_owned(), json!(value))).collect();
        let (scope, location, worker) = (scope.to_owned(), location.to_owned(), "person".to_owned());
        Deposit {
            scope,
            location,
            worker,
            strength: refusal.0,
            half_life_days: refusal.1,
            metadata,
            id: String::new(),
            at: now,
        }
    };
    findings.into_iter().take(MOST_FINDINGS).map(refuse).collect()
}
