//! `[sandbox]`.

use atta_text::host::Hosts;
use serde::Deserialize;

use super::values::{Count, FullPath, Megabytes};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Sandbox {
    pub enabled: bool,
    pub read: Vec<FullPath>,
    pub write: Vec<FullPath>,
    pub env: Vec<String>,
    pub hosts: Hosts,
    /// The defaults of the limits depend on the worker's container or machine.
    pub memory_mb: Option<Megabytes>,
    pub processes: Option<Count>,
    pub disk_mb: Option<Megabytes>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            enabled: true,
            read: Vec::new(),
            write: Vec::new(),
            env: Vec::new(),
            hosts: Hosts::default(),
            memory_mb: None,
            processes: None,
            disk_mb: None,
        }
    }
}
