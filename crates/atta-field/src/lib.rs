//! The pheromone field. Nothing here has a clock, randomness or I/O.

mod atlas;
mod deposit;
mod explore;
mod field;
mod fold;
mod judge;
mod ledger;
pub mod limits;
pub mod location;
mod marks;
pub mod matter;
pub mod observation;
mod parse;
mod reading;
mod settings;
mod standings;

pub use deposit::{Deposit, meta};
pub use field::Field;
pub use ledger::{Address, Record, SNAPSHOT_FORMAT};
pub use location::Tree;
pub use parse::{parse, parse_time};
pub use reading::{Candidate, Finding, Hotspot, Mapping, Question};
pub use settings::Settings;

/// The category of the negative deposit that a merged fix leaves.
pub const FIXED: &str = "fixed";

/// Microseconds.
const DAY: f64 = 86_400e6;
