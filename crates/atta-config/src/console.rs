//! `[console]`.

use serde::Deserialize;

use crate::tracker::Names;
use crate::values::{Url, Variable};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Console {
    /// Where people reach it, if not at the address that it listens on.
    pub url: Option<Url>,
    pub proxy: Option<Proxy>,
}

/// One that has signed people in.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proxy {
    pub user_header: String,
    pub secret_env: Variable,
    /// Everyone else may only read. `*` is everyone.
    #[serde(default)]
    pub operators: Names,
}
