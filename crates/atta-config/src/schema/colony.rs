//! `[colony]`.

use std::time::Duration;

use serde::Deserialize;

use super::values::Span;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Colony {
    idle: Span,
    lease: Span,
    keep_checkouts: Span,
    pub(crate) keep_transcripts: Span,
    drain: Span,
    stuck: Span,
    checkouts_mb: u64,
    pub min_free_mb: u64,
}

impl Default for Colony {
    fn default() -> Self {
        Self {
            idle: Span::minutes(15),
            lease: Span(Duration::from_secs(10)),
            keep_checkouts: Span::minutes(7 * 24 * 60),
            keep_transcripts: Span::minutes(90 * 24 * 60),
            drain: Span(Duration::from_secs(20)),
            stuck: Span::minutes(10),
            checkouts_mb: 20_000,
            min_free_mb: 500,
        }
    }
}

impl Colony {
    pub fn idle(&self) -> Duration {
        self.idle.0
    }

    /// How long a worker may send no heartbeat before its steps go to another worker.
    pub fn lease(&self) -> Duration {
        self.lease.0.max(Duration::from_secs(1))
    }

    /// How long running steps may take to finish after SIGTERM.
    pub fn drain(&self) -> Duration {
        self.drain.0
    }

    /// How long a busy actor may make no progress before it counts as stuck.
    pub fn stuck(&self) -> Duration {
        self.stuck.0
    }

    pub fn keep_checkouts(&self) -> Duration {
        self.keep_checkouts.0
    }

    pub fn checkouts_bytes(&self) -> u64 {
        self.checkouts_mb.saturating_mul(1_000_000)
    }
}
