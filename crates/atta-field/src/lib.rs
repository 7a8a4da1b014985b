//! The field, which ranks a repository's locations by their deposits. Nothing here has a clock, randomness or I/O.

mod deposit;
mod explore;
mod field;
mod fold;
mod judge;
mod ledger;
pub mod limits;
pub mod location;
mod locations;
mod marks;
pub mod observation;
mod parse;
mod query;
mod reading;
mod settings;
mod standings;
pub mod triage;

pub use deposit::{Deposit, meta};
pub use field::Field;
pub use ledger::{Address, Record, SNAPSHOT_FORMAT};
pub use location::{Mapping, Tree};
pub use parse::{check_size, parse, parse_each, parse_time};
pub use query::{Candidate, Finding, Hotspot, Question};
pub use settings::Settings;

/// The category of a fix deposit, which cancels the signals before it.
pub const FIXED: &str = "fixed";

/// One day in microseconds.
const DAY: f64 = 86_400e6;
