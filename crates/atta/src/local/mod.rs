//! A repository's local colony: a broker and a worker that a command starts in the background.
//!
//! A worker has the environment of the command that started it. When a later command's differs, that
//! command starts a worker in a new pool, and the old one finishes its runs and exits.

mod colony;
mod membership;
mod pool;

pub use colony::{LocalColony, Need};
pub use membership::SharedMembership;
