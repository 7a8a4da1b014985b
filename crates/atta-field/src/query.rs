//! The queries that the field answers, and its answers.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Deposit;
use crate::alias::Alias;
use crate::location::Mapping;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Hotspots {
        top: usize,
        scope: Option<String>,
        at: Option<Timestamp>,
    },
    History {
        scope: Option<String>,
        location: String,
        limit: usize,
    },
    Candidates {
        limit: usize,
        #[serde(default)]
        after: Vec<Deposit>,
    },
    Situation {
        scope: String,
        location: String,
    },
    Curve {
        scope: String,
        location: String,
    },
    CandidateWithout {
        scope: String,
        location: String,
        findings: Vec<String>,
    },
    LibraryFiles {
        frames: Vec<String>,
    },
    Conflicts {
        top: usize,
        scope: Option<String>,
        at: Option<Timestamp>,
    },
    /// With `name`, the answer has only that folder.
    Folders {
        top: usize,
        name: Option<String>,
        at: Option<Timestamp>,
        with_scores: bool,
    },
    Activity {
        since: Timestamp,
    },
    Unlocated {
        limit: usize,
    },
    Explore {
        budget: usize,
        shares: [f64; 4],
        seed: u64,
    },
}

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
    /// The number that ranks the location: its live findings, capped and with the bonus for agreement, minus its
    /// refusals.
    pub score: f64,
    pub mapping: Mapping,
    /// The code behind an endpoint, a query or another location that is no code itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<Box<Alias>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub hotspot: Hotspot,
    /// The live findings, strongest first.
    pub findings: Vec<Finding>,
    /// The fingerprints whose refusal is overruled by newer evidence. An empty one stands for the whole location.
    pub overrules: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// For deposits without a fingerprint, this is `worker:category` or only the worker.
    pub fingerprint: String,
    pub worker: String,
    /// The current strength, after weights, decay and the cap on recurrence.
    pub strength: f64,
    /// It adds less if its source has other such findings here.
    #[serde(default)]
    pub minor: bool,
    /// When it was last news. A scan that reports it again is none.
    pub newest: Timestamp,
}

/// A place's scores at equal steps over the last `days`. The last one is its score now.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    pub days: i64,
    pub scores: Vec<f64>,
}

/// What is live and what is refused at one place, whatever its score is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Situation {
    pub findings: Vec<Finding>,
    /// The refusals that apply now. Those of one source at one time are listed once.
    pub refusals: Vec<Refusal>,
    /// A refusal applies to the location, or to every finding there.
    pub suppressed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Refusal {
    pub worker: String,
    pub at: Timestamp,
    pub until: Timestamp,
}
