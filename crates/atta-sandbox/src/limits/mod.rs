//! Limits the memory, the processes and the disk space of a step.
//!
//! A cgroup would need privileges. An rlimit would count address space, or all of the user's processes. So a thread of
//! the worker measures the step's processes and files, and kills the processes when they pass a limit.

mod capacity;
mod disk;
mod drift;
mod memory;
mod meter;
mod monitor;
mod oom;
mod rules;
mod written;

pub use capacity::Capacity;
pub(crate) use disk::Reserve;
#[cfg(target_os = "linux")]
pub(crate) use disk::free_bytes;
pub use meter::Meter;
pub(crate) use meter::Seat;
pub(crate) use oom::as_first_victim;
pub use rules::{Excess, Limits, WantedLimits};
pub(crate) use written::Folders;
