//! The pheromone field. Nothing here has a clock, randomness or I/O.

mod deposit;

pub use deposit::{Deposit, meta};
