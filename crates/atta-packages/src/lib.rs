//! Finds the registries and logins of the user's package managers, and keeps their secrets from commands.
//!
//! Commands get the user's settings with placeholders in place of secrets. The proxy adds the real login to each
//! download from its registry. atta only reads settings, and never runs a package manager to learn them.

mod copies;
mod file_hosts;
mod formats;
mod gradle;
mod machine;
mod managers;
mod masking;
mod named;
mod packages;
mod pom;
mod project;
mod registries;
mod scrub;
mod secrets;
mod sources;
#[cfg(test)]
mod tests;
mod tools;
mod unproxied;
mod ways;
mod yarn;

pub use machine::{Machine, read_text};
pub use packages::{Packages, SetupSecrets};
pub use project::Project;
pub use registries::StepRegistries;
pub use secrets::{PLACEHOLDER, Placeholders, has_secret, secrets_in_addresses};
pub use unproxied::{MissingLogins, Reach};
