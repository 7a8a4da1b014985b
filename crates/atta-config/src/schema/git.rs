//! `[git]`.

use serde::Deserialize;

use super::values::Variable;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Git {
    pub lfs: Lfs,
    pub name: Option<String>,
    pub email: Option<String>,
    pub signing_key_env: Option<Variable>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lfs {
    #[default]
    Pointers,
    Content,
}
