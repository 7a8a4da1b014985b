//! Runs the repository's own commands: set-up, the formatter and the checks.

pub(crate) mod agents_command;
mod artifacts;
mod authors_tests;
pub(crate) mod baseline;
pub(crate) mod command;
pub(crate) mod comparison;
pub(crate) mod evidence;
pub(crate) mod format;
pub(crate) mod grade;
pub(crate) mod inputs;
mod lint;
pub(crate) mod output;
pub(crate) mod refusals;
pub(crate) mod rewrites;
pub(crate) mod services;
pub(crate) mod setup;
mod setup_secrets;
mod steps;
pub(crate) mod suite;
