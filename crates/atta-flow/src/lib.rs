//! Flows, roles, gates and the run state machine. Nothing here has a clock, randomness or I/O.

pub mod definition;
pub mod engine;
pub mod features;
pub mod model;
pub mod prompt;
pub mod run;
pub mod runner;
pub mod task;
pub mod view;
