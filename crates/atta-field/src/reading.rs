//! Reads one place at one time.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::fold::{Fold, Strand, Totals, weigh};
use crate::judge::Role;
use crate::ledger::Ledger;
use crate::locations::Locations;
use crate::query::{Candidate, Finding, Hotspot};
use crate::settings::Settings;

pub(crate) struct Reading<'a> {
    pub locations: &'a Locations,
    pub ledger: &'a Ledger,
    pub settings: &'a Settings,
    pub place: usize,
    pub time: i64,
    pub fold: Cow<'a, Fold>,
    pub totals: Totals,
}

impl Reading<'_> {
    /// Sorts the hottest first. Of two equal scores, one that comes from conflicting deposits comes first.
    pub fn before(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (&self.totals, &other.totals);
        (theirs.score().total_cmp(&ours.score()))
            .then((theirs.positive + theirs.negative).total_cmp(&(ours.positive + ours.negative)))
            .then_with(|| self.locations.name(self.place).cmp(other.locations.name(other.place)))
    }

    /// Returns the score that makes a candidate. It leaves out the history, and a refusal that is overruled.
    pub fn effective_score(&self) -> f64 {
        self.totals.heat - if self.fold.verdict.overruled { 0.0 } else { self.totals.against }
    }

    pub fn hotspot(&self) -> Hotspot {
        let (scope, location) = self.locations.name(self.place).clone();
        let Totals { positive, negative, .. } = self.totals;
        let total = positive + negative;
        Hotspot {
            scope,
            location,
            current_strength: positive - negative,
            positive_strength: positive,
            negative_mass: negative,
            total_variation: total,
            conflict_ratio: conflict_ratio(positive, negative),
            workers: self
                .fold
                .workers()
                .map(|strands| self.ledger.source(strands[0].kind).worker.to_string())
                .collect(),
            score: self.totals.score(),
            mapping: self.locations.places[self.place].mapping,
            code: self.locations.places[self.place].code.clone(),
        }
    }

    fn finding(&self, strands: &[Strand]) -> Finding {
        let newest = strands.iter().map(|strand| strand.since).max().unwrap_or_default();
        let weighed = weigh(strands, self.time, self.settings);
        Finding {
            fingerprint: self.ledger.finding(strands[0].kind).to_owned(),
            worker: self.ledger.source(strands[0].kind).worker.to_string(),
            strength: self.fold.discount * weighed.scoring,
            minor: weighed.minor,
            newest: Timestamp::from_microsecond(newest).unwrap_or_default(),
        }
    }

    pub fn candidate(&self) -> Candidate {
        let mut findings: Vec<Finding> = self.fold.live().map(|strands| self.finding(strands)).collect();
        findings.sort_by(|a, b| b.strength.total_cmp(&a.strength).then_with(|| a.fingerprint.cmp(&b.fingerprint)));
        let overruling = self.fold.live().filter(|strands| strands[0].role == Role::Overruling);
        let overrules: BTreeSet<&str> = overruling.map(|strands| self.ledger.finding(strands[0].kind)).collect();
        let overrules = overrules.into_iter().chain(self.fold.verdict.overruled.then_some(""));
        Candidate { hotspot: self.hotspot(), findings, overrules: overrules.map(str::to_owned).collect() }
    }
}

pub(crate) fn conflict_ratio(positive: f64, negative: f64) -> f64 {
    if positive + negative > 0.0 { 1.0 - (positive - negative).abs() / (positive + negative) } else { 0.0 }
}
