//! When a colony stops itself, and what becomes of a canary. Nothing here has a clock, randomness or I/O.

pub mod canary;
pub mod compare;
mod sequential;
pub mod stops;
pub mod trips;
