//! `[canary]`. These settings are live: the edge publishes them for the whole colony.

use atta_wire::CanaryRules;
use serde::Deserialize;

use super::values::{Count, Span};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct CanarySettings {
    min_runs: Count,
    max_percent: Count,
    window: Span,
    grace: Span,
}

impl Default for CanarySettings {
    fn default() -> Self {
        Self {
            min_runs: Count(20),
            max_percent: Count(50),
            window: Span::minutes(3 * 24 * 60),
            grace: Span::minutes(5),
        }
    }
}

impl CanarySettings {
    pub fn rules(&self) -> CanaryRules {
        CanaryRules {
            min_runs: self.min_runs.0,
            max_percent: self.max_percent.0.min(100),
            window_millis: self.window.millis(),
            grace_millis: self.grace.millis(),
        }
    }
}
