//! `[services.NAME]`: a program that runs in production, and where its code is.

use serde::Deserialize;

use super::values::{Count, Names, RelativePath};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct DeployedService {
    /// In a file with `[[repos]]`, a table at the top level says with this whose it is.
    #[serde(rename = "repo")]
    _repo: String,
    pub(crate) folder: Option<RelativePath>,
    /// Further names that sources have for it, such as the number of a Sentry project.
    pub(crate) names: Names,
    pub slow_ms: Option<Count>,
    pub slow_sql_ms: Option<Count>,
}
