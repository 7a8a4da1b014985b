//! What the field is asked, and what it answers.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::atlas::Atlas;
use crate::judge::Verdict;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
    pub atlas: &'a Atlas,
    pub place: usize,
    pub workers: BTreeSet<&'a str>,
    pub verdict: Verdict<'a>,
}

impl Reading<'_> {
    /// Hottest first. At one score, a conflict comes before silence.
    pub fn before(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (&self.verdict, &other.verdict);
        (theirs.score.total_cmp(&ours.score))
            .then((theirs.positive + theirs.negative).total_cmp(&(ours.positive + ours.negative)))
            .then_with(|| self.atlas.name(self.place).cmp(other.atlas.name(other.place)))
    }

    pub fn hotspot(&self) -> Hotspot {
        let (scope, location) = self.atlas.name(self.place).clone();
        let Verdict { positive, negative, score, .. } = self.verdict;
        let total = positive + negative;
        Hotspot {
            scope,
            location,
            current_strength: positive - negative,
            positive_strength: positive,
            negative_mass: negative,
            total_variation: total,
            conflict_ratio: if total > 0.0 { 1.0 - (positive - negative).abs() / total } else { 0.0 },
            workers: self.workers.iter().map(|worker| (*worker).to_owned()).collect(),
            score,
            mapping: self.atlas.places[self.place].mapping,
        }
    }

    pub fn candidate(&self) -> Candidate {
        let findings = self.verdict.live.iter().map(|live| Finding {
            fingerprint: live.finding.to_owned(),
            worker: live.worker.to_owned(),
            strength: live.strength,
            newest: Timestamp::from_microsecond(live.newest).unwrap_or_default(),
        });
        let mut findings: Vec<Finding> = findings.collect();
        findings.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        let overrules = self.verdict.overrules.iter().map(|finding| (*finding).to_owned()).collect();
        Candidate { hotspot: self.hotspot(), findings, overrules }
    }
}
