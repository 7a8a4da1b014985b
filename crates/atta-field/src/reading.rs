//! What the field is asked, and what it answers.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Field;
use crate::fold::{Figures, Fold, Strand, bounded};
use crate::judge::Role;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Hotspot {
    pub scope: String,
    pub location: String,
    pub current_strength: f64,
    pub positive_strength: f64,
    pub negative_mass: f64,
    pub total_variation: f64,
    pub conflict_ratio: f64,
    pub workers: Vec<String>,
    /// What ranks it: the live findings, bounded and with the bonus for agreement, less what counts against them.
    pub score: f64,
    pub mapping: Mapping,
}

/// Whether a location is, or adds up into, one file of the repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mapping {
    Mapped,
    Unmapped,
    Ambiguous,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub hotspot: Hotspot,
    /// The live ones, strongest first.
    pub findings: Vec<Finding>,
    /// The fingerprints whose refusal newer evidence overrules; an empty one stands for the location.
    pub overrules: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// `worker:category`, or the worker alone, for deposits that name none.
    pub fingerprint: String,
    pub worker: String,
    /// Now: weighted, faded and bounded.
    pub strength: f64,
    pub newest: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Hotspots { top: usize, scope: Option<String>, at: Option<Timestamp> },
    History { scope: Option<String>, location: String, limit: usize },
    Candidates { limit: usize },
    Explore { budget: usize, shares: [f64; 4], seed: u64 },
}

/// One place at one time.
pub(crate) struct Reading<'a> {
    pub field: &'a Field,
    pub place: usize,
    pub time: i64,
    pub fold: Cow<'a, Fold>,
    pub figures: Figures,
}

impl Reading<'_> {
    /// Hottest first. At one score, a conflict comes before silence.
    pub fn before(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (&self.figures, &other.figures);
        (theirs.score().total_cmp(&ours.score()))
            .then((theirs.positive + theirs.negative).total_cmp(&(ours.positive + ours.negative)))
            .then_with(|| self.field.atlas.name(self.place).cmp(other.field.atlas.name(other.place)))
    }

    /// The score without a refusal that is overruled.
    pub fn pressure(&self) -> f64 {
        if self.fold.verdict.overruled { self.figures.heat } else { self.figures.score() }
    }

    pub fn hotspot(&self) -> Hotspot {
        let (scope, location) = self.field.atlas.name(self.place).clone();
        let Figures { positive, negative, .. } = self.figures;
        let total = positive + negative;
        Hotspot {
            scope,
            location,
            current_strength: positive - negative,
            positive_strength: positive,
            negative_mass: negative,
            total_variation: total,
            conflict_ratio: if total > 0.0 { 1.0 - (positive - negative).abs() / total } else { 0.0 },
            workers: self
                .fold
                .workers()
                .map(|strands| self.field.ledger.source(strands[0].kind).worker.to_string())
                .collect(),
            score: self.figures.score(),
            mapping: self.field.atlas.places[self.place].mapping,
        }
    }

    fn finding(&self, strands: &[Strand]) -> Finding {
        let newest = strands.iter().map(|strand| strand.newest).max().unwrap_or_default();
        Finding {
            fingerprint: self.field.ledger.finding(strands[0].kind).to_owned(),
            worker: self.field.ledger.source(strands[0].kind).worker.to_string(),
            strength: bounded(strands, self.time, &self.field.settings).1,
            newest: Timestamp::from_microsecond(newest).unwrap_or_default(),
        }
    }

    pub fn candidate(&self) -> Candidate {
        let mut findings: Vec<Finding> = self.fold.live().map(|strands| self.finding(strands)).collect();
        findings.sort_by(|a, b| b.strength.total_cmp(&a.strength).then_with(|| a.fingerprint.cmp(&b.fingerprint)));
        let overruling = self.fold.live().filter(|strands| strands[0].role == Role::Overruling);
        let overrules: BTreeSet<&str> = overruling.map(|strands| self.field.ledger.finding(strands[0].kind)).collect();
        let overrules = overrules.into_iter().chain(self.fold.verdict.overruled.then_some(""));
        Candidate { hotspot: self.hotspot(), findings, overrules: overrules.map(str::to_owned).collect() }
    }
}
