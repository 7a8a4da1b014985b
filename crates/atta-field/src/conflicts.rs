//! Finds the places where strong evidence meets a strong refusal. Their score is near zero, so no ranking shows them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::judge::{Purpose, Term, decayed, judge};
use crate::reading::Reading;
use crate::triage::{INTEGRATOR, PERSON, Resolution};
use crate::{Field, Hotspot};

/// Evidence is strong from the usual strength of an error in production, and stays so until half of that is left.
const STRONG_EVIDENCE: f64 = 2.0;
/// This is the usual strength of `accepted`.
const STRONG_REFUSAL: f64 = 1.5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Conflict {
    #[serde(flatten)]
    pub hotspot: Hotspot,
    /// This stays the same while the same sources refuse the same findings here.
    pub key: String,
    pub reported_by: Vec<String>,
    pub refused_by: Vec<String>,
}

fn is_strong(evidence: &[&Term], now: i64) -> bool {
    let left: f64 = evidence.iter().map(|term| decayed(term.strength, term.half_life, now - term.mark.at)).sum();
    left >= STRONG_EVIDENCE
        || (left >= STRONG_EVIDENCE / 2.0 && evidence.iter().any(|term| term.strength >= STRONG_EVIDENCE))
}

impl Field {
    /// Returns the largest conflicts first. One in a function or an endpoint is listed only as its file's, unless
    /// `scope` asks for it.
    pub fn conflicts(
        &mut self,
        now: Timestamp,
        top: usize,
        scope: Option<&str>,
        at: Option<Timestamp>,
    ) -> Vec<Conflict> {
        self.settle(now);
        let scope = scope.map(|scope| scope.trim().to_lowercase());
        let is_wanted = |place: &usize| match &scope {
            Some(scope) => *scope == self.locations.name(*place).0,
            None => self.locations.places[*place].parent.is_none(),
        };
        let readings = (0..self.locations.places.len()).filter(is_wanted).filter_map(|place| self.read(place, now, at));
        let mut readings = Vec::from_iter(
            readings.filter(|it| it.totals.positive >= STRONG_EVIDENCE / 2.0 && it.totals.negative > 0.0),
        );
        let size = |it: &Reading| it.totals.positive + it.totals.negative;
        readings.sort_by(|a, b| size(b).total_cmp(&size(a)).then_with(|| a.before(b)));
        let latest = at.map_or(i64::MAX, Timestamp::as_microsecond);
        readings.iter().filter_map(|reading| self.conflict(reading, latest)).take(top).collect()
    }

    fn conflict(&self, reading: &Reading, latest: i64) -> Option<Conflict> {
        let (now, mut all) = (reading.time, self.terms(reading.place, latest));
        judge(&mut all, now, &self.settings);
        // Without the refusals, what is live is what has been neither fixed nor withdrawn.
        let mut signals = self.terms(reading.place, latest);
        signals
            .retain(|term| term.purpose != Purpose::Restore && (term.strength >= 0.0 || term.purpose == Purpose::Fix));
        judge(&mut signals, now, &self.settings);
        // Each source counts once for each finding, with the time after which evidence is news to it.
        let mut refusals = BTreeMap::<_, i64>::new();
        for term in
            all.iter().filter(|it| it.strength <= -STRONG_REFUSAL && it.refuses_until(now, &self.settings).is_some())
        {
            let is_decision = term.worker == INTEGRATOR
                || (term.worker == PERSON
                    && &*self.ledger.source(term.mark.kind).category == Resolution::Refused.word());
            let known = refusals.entry((term.worker, term.named.then_some(term.finding))).or_insert(i64::MIN);
            *known = if is_decision { term.mark.at.max(*known) } else { *known };
        }
        let (mut reported_by, mut refused) = (BTreeSet::new(), BTreeSet::new());
        for ((worker, finding), known_until) in refusals {
            // The terms are sorted by their finding.
            let first = finding.map_or(0, |finding| signals.partition_point(|term| term.finding < finding));
            let covered = signals[first..].iter().take_while(|term| finding.is_none_or(|own| own == term.finding));
            let evidence = Vec::from_iter(covered.filter(|term| term.role.is_live() && term.since > known_until));
            if is_strong(&evidence, now) {
                reported_by.extend(evidence.iter().map(|term| term.worker));
                refused.insert((worker, finding));
            }
        }
        let names = |names: BTreeSet<&str>| names.into_iter().map(str::to_owned).collect();
        (!refused.is_empty()).then(|| Conflict {
            hotspot: reading.hotspot(),
            key: format!("{:.16}", atta_wire::digest(format!("{:?} {refused:?}", self.locations.name(reading.place)))),
            reported_by: names(reported_by),
            refused_by: names(refused.iter().map(|(worker, _)| *worker).collect()),
        })
    }
}
