//! The field's side of a matter: which to take up, what to say of it, and what its end leaves behind.

mod choose;
mod outcome;
mod refusal;
mod task;

pub use choose::{Caps, Known, Standing, choose};
pub use outcome::{Ending, Fix, Outcome, TriageRun, aftermath, outcome};
pub use refusal::not_now;
pub use task::{Circumstances, cited, task};
