//! Takes orders from the queues, and runs one attempt for each.

pub(crate) mod attempt;
pub(crate) mod consumer;
mod fair_share;
mod session;
pub(crate) mod transcript;
