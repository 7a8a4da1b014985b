//! How a step ended. A flow file gives each outcome an edge, as in `on.reject`.

use std::fmt;

use atta_wire::{Judged, Verdict};
use strum::{AsRefStr, EnumString};

/// Flow files, logs and JSON hold these names in snake case.
#[derive(Debug, Clone, PartialEq, Eq, AsRefStr, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum StepOutcome {
    Done,
    Reject,
    Ask,
    Fail,
    Pass,
    Timeout,
    Skipped,
    Answered,
    Settled,
    Approved,
    Changed,
    Unchanged,
    Open,
    Cleared,
    None,
    Raised,
    Needed,
    Unneeded,
    Fine,
    Issue,
    Declined,
    Bug,
    NotABug,
    New,
    Stale,
    Post,
    Local,
    Refused,
    Found,
    Clean,
    Fix,
    Conflict,
    Merged,
    Closed,
    Red,
    Green,
    Invalid,
    Untestable,
    Unprovable,
    Proven,
    Doubtful,
    Accept,
    Shown,
    Unshown,
    Broken,
    Unscripted,
    /// A name on which no rule depends, such as a choice of an `ask` step, or an ending of a called flow.
    #[strum(disabled)]
    Custom(String),
}

impl StepOutcome {
    pub fn named(name: &str) -> Self {
        name.parse().unwrap_or_else(|_| Self::Custom(name.to_owned()))
    }

    pub fn of(judged: &Judged) -> Self {
        Self::named(&judged.outcome)
    }

    pub fn as_str(&self) -> &str {
        if let Self::Custom(name) = self { name } else { self.as_ref() }
    }

    /// Makes the result of a step that ends in this way. People and later roles see `summary`.
    pub fn with(&self, summary: impl Into<String>) -> Judged {
        Judged { outcome: self.to_string(), summary: summary.into(), ..Judged::default() }
    }
}

impl From<Verdict> for StepOutcome {
    fn from(verdict: Verdict) -> Self {
        Self::named(&verdict.word())
    }
}

impl fmt::Display for StepOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
