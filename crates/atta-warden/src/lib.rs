//! The rules for stops, canaries and inputs that were set aside. Nothing here has a clock, randomness or I/O.

pub mod canary;
pub mod compare;
mod sequential;
pub mod set_aside;
pub mod stops;
pub mod trips;
