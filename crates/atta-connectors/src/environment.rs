//! What a connector needs from the process that uses it.

use std::path::Path;
use std::sync::Arc;

use atta_wire::Problem;

use crate::throttle::{Pace, Throttle};

#[derive(Clone, Copy)]
pub struct Environment<'a> {
    /// The repository's root. Relative paths in atta.toml start here.
    pub root: &'a Path,
    /// Reads a secret. It takes the variable's name, and the table of atta.toml that names it.
    pub secret: &'a dyn Fn(&str, &str) -> Result<String, Problem>,
    /// Returns the throttle of a credential. Connectors that use the same credential share one rate limit.
    pub throttle: &'a dyn Fn(&str, Pace) -> Arc<dyn Throttle>,
}
