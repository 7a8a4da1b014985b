//! `[integrator]`.

use std::time::Duration;

use atta_field::triage::Caps;
use serde::Deserialize;
use toml::Spanned;

use super::timing::{Cron, Keys, Timing, Zone};
use super::tracker;
use super::values::{Count, Names, Span};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Integrator {
    pub enabled: bool,
    every: Option<Span>,
    cron: Option<Spanned<Cron>>,
    time_zone: Option<Zone>,
    candidates: Count,
    issues_a_day: Count,
    open_pull_requests: Count,
    deploy_grace: Span,
    pub approve: bool,
    /// If true, an issue whose cause is unknown gets an investigation.
    pub investigate: bool,
    pub mention: Names,
    /// The tracker for issues that people must handle.
    pub tracker: Option<tracker::Settings>,
}

impl Default for Integrator {
    fn default() -> Self {
        Self {
            enabled: true,
            every: None,
            cron: None,
            time_zone: None,
            candidates: Count(5),
            issues_a_day: Count(5),
            open_pull_requests: Count(5),
            deploy_grace: Span::minutes(24 * 60),
            approve: false,
            investigate: false,
            mention: Names::default(),
            tracker: None,
        }
    }
}

impl Integrator {
    pub(crate) fn schedule(&self) -> Keys<'_> {
        Keys(self.every, &self.cron, &self.time_zone)
    }

    pub fn timing(&self) -> Timing {
        self.schedule().or_every(Span::minutes(5))
    }

    /// How long after a merge an error is expected, if nothing says which release it came from.
    pub fn deploy_grace(&self) -> Duration {
        self.deploy_grace.0
    }

    pub fn caps(&self) -> Caps {
        Caps {
            candidates: self.candidates.0 as usize,
            issues_a_day: self.issues_a_day.0 as usize,
            open_fixes: self.open_pull_requests.0 as usize,
        }
    }
}
