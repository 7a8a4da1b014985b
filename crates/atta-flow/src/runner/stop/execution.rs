//! The input of the rules that detect an early stop.

use crate::runner::commands::Commands;
use crate::runner::{Case, Outcome};

/// The facts about one execution of a command that had failing tests.
pub struct Execution<'a> {
    pub commands: &'a Commands<'a>,
    pub settings: &'a str,
    /// This is the output of one package, or of the command itself.
    pub output: &'a str,
    pub cases: &'a [Case],
    pub status: i32,
}

impl Execution<'_> {
    pub fn failures(&self) -> impl Iterator<Item = &str> {
        self.cases.iter().filter(|(_, outcome)| *outcome >= Outcome::Failed).map(|(name, _)| name.as_str())
    }
}

/// Parses a count in a runner's output. A count that is too large gives the maximum.
pub fn number(digits: &str) -> usize {
    digits.parse().unwrap_or(usize::MAX)
}
