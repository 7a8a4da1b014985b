//! Child processes: their environment, their limits, and an end that leaves nothing behind.

pub mod env;
mod process;
pub mod reaper;

pub use process::{Bounds, Ending, Event, Launch, MAX_OUTPUT_BYTES, Process, Stream};
