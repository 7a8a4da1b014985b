//! `[limits]` and `[canary]`, which are live: the edge publishes them for the whole colony.

use atta_wire::{CanaryRules, Limits};
use serde::Deserialize;

use crate::config::Config;
use crate::values::{Count, Span, Usd};

const STEP_USD: f64 = 10.0;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct LimitSettings {
    review_rounds: Count,
    ci_rounds: Count,
    step_usd: Option<Usd>,
    run_usd: Usd,
    ticket_usd: Option<Usd>,
    day_usd: Usd,
    run_steps: Count,
    day_steps: Count,
    attempts: Count,
    worker_losses: Count,
    failures: Count,
    open_pull_requests: Count,
    rejections: Count,
    deposits_an_hour: u32,
    step_timeout: Span,
    silence_timeout: Span,
    time_budget: Span,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct CanarySettings {
    min_runs: Count,
    max_percent: Count,
    window: Span,
    grace: Span,
}

impl Default for LimitSettings {
    fn default() -> Self {
        Self {
            review_rounds: Count(5),
            ci_rounds: Count(5),
            step_usd: None,
            run_usd: Usd(25.0),
            ticket_usd: None,
            day_usd: Usd(100.0),
            run_steps: Count(100),
            day_steps: Count(1000),
            attempts: Count(3),
            worker_losses: Count(5),
            failures: Count(5),
            open_pull_requests: Count(20),
            rejections: Count(3),
            deposits_an_hour: 50_000,
            step_timeout: Span::minutes(30),
            silence_timeout: Span::minutes(15),
            time_budget: Span::minutes(60),
        }
    }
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

impl LimitSettings {
    /// Each budget that has been set, with one that contains it.
    pub fn nested(&self) -> Vec<[(&'static str, f64); 2]> {
        let (step, ticket) =
            (self.step_usd.map(|usd| ("step_usd", usd.0)), self.ticket_usd.map(|usd| ("ticket_usd", usd.0)));
        let (run, day) = (("run_usd", self.run_usd.0), ("day_usd", self.day_usd.0));
        [step.map(|step| [step, run]), Some([run, day]), ticket.map(|ticket| [run, ticket])]
            .into_iter()
            .flatten()
            .collect()
    }
}

impl Config {
    pub fn limits(&self) -> Limits {
        let (limits, canary, millis) = (&self.limits, &self.canary, |span: Span| span.0.as_millis() as u64);
        Limits {
            review_rounds: limits.review_rounds.0,
            ci_rounds: limits.ci_rounds.0,
            step_usd: limits.step_usd.map_or(STEP_USD, |usd| usd.0),
            run_usd: limits.run_usd.0,
            ticket_usd: limits.ticket_usd.map_or(2.0 * limits.run_usd.0, |usd| usd.0),
            day_usd: limits.day_usd.0,
            run_steps: limits.run_steps.0,
            day_steps: limits.day_steps.0,
            attempts: limits.attempts.0,
            worker_losses: limits.worker_losses.0,
            failures: limits.failures.0,
            open_pull_requests: limits.open_pull_requests.0,
            rejections: limits.rejections.0,
            issues_a_day: self.integrator.caps().issues_a_day as u32,
            deposits_an_hour: limits.deposits_an_hour,
            step_timeout_millis: millis(limits.step_timeout),
            silence_timeout_millis: millis(limits.silence_timeout),
            time_budget_millis: millis(limits.time_budget),
            keep_transcripts_millis: millis(self.colony.keep_transcripts),
            canary: Some(CanaryRules {
                min_runs: canary.min_runs.0,
                max_percent: canary.max_percent.0.min(100),
                window_millis: millis(canary.window),
                grace_millis: millis(canary.grace),
            }),
        }
    }
}
