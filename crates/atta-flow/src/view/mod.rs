//! What people and scripts see of runs.

mod acts;
pub mod pairs;
mod refusal;
mod run;
mod stats;
mod summary;
mod usage;

pub use self::acts::acts;
pub use self::refusal::RefusalView;
pub use self::run::*;
pub use self::stats::{PullStats, Stats, Tally, median};
pub use self::summary::summarise;
pub use self::usage::Breakdown;
pub use crate::run::Totals;
