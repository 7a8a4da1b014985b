//! What atta does in the steps of its flows. Each folder is one feature.

pub mod acceptance;
pub mod checks;
pub mod evidence;
pub mod investigation;
pub mod learning;
pub mod pull_request;
pub(crate) mod review;
pub(crate) mod ticket;
pub mod triage;
