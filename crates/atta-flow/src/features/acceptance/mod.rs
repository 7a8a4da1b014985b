//! Verdicts on a task's acceptance criteria. A criterion is met only if a reviewer has said so of the present work.

mod review;
#[cfg(test)]
mod tests;
pub(super) mod text;
mod verdicts;

pub(super) use self::review::raise_unmet;
pub(super) use self::verdicts::unfinished_tickets;
pub use self::verdicts::{CriterionView, judged, unjudged};
