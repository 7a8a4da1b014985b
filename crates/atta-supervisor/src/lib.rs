//! A supervisor tree. Each child has a restart [`Policy`], and only that child is restarted when it fails.
//!
//! A child fails when it returns an error, panics, or is stuck. A child counts as working unless it waits inside
//! [`activity::idle`] or [`activity::sleep`], so no work can hang unseen.

pub mod activity;
mod child;
mod isolate;
mod policy;
mod registry;
mod runner;
mod tree;

pub use child::{Child, Scope};
pub use isolate::{MOST_THREADS, Panic, blocking, catch_panic, on_own_thread};
pub use policy::{Policy, Rules};
pub use registry::{Health, Registry};
pub use tree::{Supervision, run, until_done};

#[cfg(test)]
mod tests;
