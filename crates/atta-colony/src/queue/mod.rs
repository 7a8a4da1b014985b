//! Takes orders from the queues, and runs one attempt for each.

mod actor;
pub(crate) mod attempt;
pub(crate) mod consumer;
mod fair_share;
pub(crate) mod line;
pub(crate) mod refusals;
pub(crate) mod transcript;
