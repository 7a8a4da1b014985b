//! The field's part in triage: which candidates get a run, what the run is told, and which deposits its end leaves.

mod choose;
mod outcome;
mod refusal;
mod task;

pub use choose::{Caps, PastTriage, TriageState, choose};
pub use outcome::{Ending, Fix, Outcome, Resolution, TriageRun, outcome, outcome_deposits};
pub use refusal::not_now;
pub use task::{Background, cited, task};
