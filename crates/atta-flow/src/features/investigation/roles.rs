//! The roles of the built-in investigation. Its gates and its report find their results by these names.

pub(super) const ANALYST: &str = "ticket-analyst";
pub(super) const BUILDER: &str = "hypothesis-builder";
pub(super) const FALSIFIER: &str = "falsifier";
pub(super) const PLANNER: &str = "fix-planner";
pub(super) const REPORTER: &str = "reporter";
