//! Flows, roles, gates and the run state machine. Nothing here has a clock, randomness or I/O.

pub mod checks;
pub mod decide;
pub mod evidence;
mod findings;
pub mod flow;
mod gate;
pub mod junit;
pub mod matter;
pub mod observation;
pub mod order;
mod plan;
pub mod prompt;
pub mod pull;
pub mod result;
pub mod role;
pub mod run;
pub mod screen;
pub mod secrets;
pub mod source;
pub mod task;
pub mod text;
pub mod usage;
pub mod view;
