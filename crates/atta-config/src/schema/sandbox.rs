//! `[sandbox]`.

use serde::Deserialize;

use super::values::Outside;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Sandbox {
    pub enabled: bool,
    pub read: Vec<Outside>,
    pub write: Vec<Outside>,
    pub env: Vec<String>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { enabled: true, read: Vec::new(), write: Vec::new(), env: Vec::new() }
    }
}
