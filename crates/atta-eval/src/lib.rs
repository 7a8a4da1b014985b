//! Evaluations replay a repository's past fixes, and the tests that came with them judge. Nothing here has a clock,
//! randomness or I/O.

pub mod commits;
pub mod comparison;
mod names;
pub mod page;
mod patch;
pub mod plan;
mod plot;
pub mod report;
pub mod stages;
pub mod statement;
pub mod stats;
pub mod tables;
pub mod task;
pub mod trial;
pub mod verdict;
