//! Takes orders from the queues, and runs one attempt for each.

pub(crate) mod attempt;
pub(crate) mod consumer;
pub(crate) mod fair_share;
pub(crate) mod transcript;
