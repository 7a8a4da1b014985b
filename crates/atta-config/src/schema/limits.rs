//! `[limits]`. These settings are live: the edge publishes them for the whole colony.

use atta_wire::Limits;
use serde::Deserialize;

use super::values::{Count, Span, Usd};

const STEP_USD: f64 = 10.0;
const COLONY_DAY_USD: f64 = 300.0;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct LimitSettings {
    review_rounds: Count,
    ci_rounds: Count,
    step_usd: Option<Usd>,
    run_usd: Usd,
    ticket_usd: Option<Usd>,
    day_usd: Usd,
    colony_day_usd: Option<Usd>,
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

impl Default for LimitSettings {
    fn default() -> Self {
        Self {
            review_rounds: Count(5),
            ci_rounds: Count(5),
            step_usd: None,
            run_usd: Usd(25.0),
            ticket_usd: None,
            day_usd: Usd(100.0),
            colony_day_usd: None,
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

impl LimitSettings {
    /// The limits that this table sets. The caller fills in those of other tables.
    pub fn to_wire(&self) -> Limits {
        Limits {
            review_rounds: self.review_rounds.0,
            ci_rounds: self.ci_rounds.0,
            step_usd: self.step_usd.map_or(STEP_USD, |usd| usd.0),
            run_usd: self.run_usd.0,
            ticket_usd: self.ticket_usd.map_or(2.0 * self.run_usd.0, |usd| usd.0),
            day_usd: self.day_usd.0,
            colony_day_usd: Some(self.colony_day_usd.map_or(COLONY_DAY_USD.max(self.day_usd.0), |usd| usd.0)),
            run_steps: self.run_steps.0,
            day_steps: self.day_steps.0,
            attempts: self.attempts.0,
            worker_losses: self.worker_losses.0,
            failures: self.failures.0,
            open_pull_requests: self.open_pull_requests.0,
            rejections: self.rejections.0,
            deposits_an_hour: self.deposits_an_hour,
            step_timeout_millis: self.step_timeout.millis(),
            silence_timeout_millis: self.silence_timeout.millis(),
            time_budget_millis: self.time_budget.millis(),
            ..Limits::default()
        }
    }

    /// Pairs each configured budget with the larger budget that must contain it.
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
