//! The formats of reports.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Sentry,
    Sarif,
    Alertmanager,
    Lcov,
    Cobertura,
    Jacoco,
    Go,
}
