//! How a pull request ended.

use atta_wire::Summary;
use strum::{Display, EnumString, IntoStaticStr};

/// Summaries, JSON and metrics hold these names in snake case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum PullOutcome {
    /// No person committed to the pull request or asked for a revision.
    MergedUntouched,
    MergedAfterChanges,
    Rejected,
}

impl PullOutcome {
    /// Returns `None` if the run has no pull request, or it is still open.
    pub fn of(run: &Summary) -> Option<Self> {
        run.pr_outcome.parse().ok()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}
