//! Reads what test runners write: their JUnit reports and their output.

mod load;
mod name;
mod outcome;
mod report;
mod stop;
mod xml;

pub use load::{LoadFailure, load_failure};
pub use report::read_report;
pub use stop::{SETTINGS_FILES, stopped_early};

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

fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("the pattern is fixed")
}
