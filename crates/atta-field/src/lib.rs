//! The field, which ranks a repository's locations by their deposits. Nothing here has a clock, randomness or I/O.

mod activity;
mod alias;
mod conflicts;
pub mod deployments;
mod deposit;
mod drift;
mod explore;
mod field;
mod fold;
mod folders;
pub mod history;
mod judge;
mod ledger;
pub mod limits;
pub mod locating;
pub mod location;
mod locations;
mod marks;
pub mod observation;
mod parse;
mod query;
mod reading;
mod scans;
mod score;
mod settings;
mod standings;
pub mod triage;
pub mod tune;
mod weights;

pub use activity::{Activity, Movement, SourceActivity};
pub use alias::{Alias, LearntFrom};
pub use conflicts::Conflict;
pub use deposit::{Deposit, meta};
pub use drift::DRIFT;
pub use field::Field;
pub use folders::{Folder, Gain, PACE_DAYS, Pace, Returning};
pub use ledger::{Address, Record, SNAPSHOT_FORMAT};
pub use location::{Frame, Layout, Mapping, Tree};
pub use parse::{check_size, holds_deposits, parse, parse_each, parse_time};
pub use query::{Candidate, Curve, Finding, Hotspot, Question, Refusal, Situation};
pub use score::reach;
pub use settings::Settings;

/// The category of a fix deposit, which cancels the signals before it.
pub const FIXED: &str = "fixed";
/// The category of a deposit without strength, by which a source takes back its earlier refusals.
pub const RESTORED: &str = "restored";
/// The category of an error in a running program.
pub const RUNTIME_ERROR: &str = "runtime_error";

/// The scope of a deposit without strength, which says that the scan in its `location` is complete.
pub const SCAN: &str = "scan";

/// One day in microseconds.
const DAY: f64 = 86_400e6;
