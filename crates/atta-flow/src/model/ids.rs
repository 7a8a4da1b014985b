//! The ids within a run. `atta_wire` has the ids that all crates share.

use std::fmt;

atta_wire::text_ids! {
    /// Names a step within its run: `review`, `follow/watch` or `items[42]/review`.
    StepPath;
    /// Names a work item within its run, such as the `42` in `items[42]/review`.
    ItemKey;
}

impl ItemKey {
    /// The key of a task that has no ticket, and of the work outside any `each` step.
    pub(crate) fn only() -> Self {
        Self::from("1")
    }
}

/// The attempts of a run are numbered from 1, across all its steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptNo(u32);

impl AttemptNo {
    pub fn get(self) -> u32 {
        self.0
    }

    /// Returns the position in the run's list of attempts. The number 0 has none.
    pub(crate) fn index(self) -> Option<usize> {
        (self.0 as usize).checked_sub(1)
    }
}

impl From<u32> for AttemptNo {
    fn from(number: u32) -> Self {
        Self(number)
    }
}

impl fmt::Display for AttemptNo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
