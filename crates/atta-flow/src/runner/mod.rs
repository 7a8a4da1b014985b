//! Reads what test runners write: their JUnit reports and their output.

mod commands;
mod detect;
mod hooks;
mod load;
mod name;
mod outcome;
mod output;
mod quirks;
mod report;
mod settings;
mod shell;
mod stop;
#[cfg(test)]
mod tests;
mod xml;

pub use load::{LoadFailure, load_failure};
pub(crate) use name::endings;
pub use report::{read_report, read_report_with};
pub use settings::Settings;
pub use stop::stopped_early;

/// How a test ended, from the best to the worst. The names of the variants are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Outcome {
    Passed,
    Skipped,
    /// The test's body ran and failed.
    Failed,
    /// The test failed outside its body: its file did not load, a fixture or a hook failed, or it was cancelled.
    Unloaded,
}

/// A test's name and its outcome.
pub type Case = (String, Outcome);
