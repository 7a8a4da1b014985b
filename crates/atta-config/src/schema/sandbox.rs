//! `[sandbox]`.

use atta_text::host::Hosts;
use serde::Deserialize;

use super::values::FullPath;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Sandbox {
    pub enabled: bool,
    pub read: Vec<FullPath>,
    pub write: Vec<FullPath>,
    pub env: Vec<String>,
    pub hosts: Hosts,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { enabled: true, read: Vec::new(), write: Vec::new(), env: Vec::new(), hosts: Hosts::default() }
    }
}
