//! What a run has used of its limits.

use atta_wire::{Failure, Spend};

use super::history::{Attempt, AttemptStatus};
use super::state::Run;
use super::usage::Totals;
use crate::model::{Job, Micros};

fn billed<'a>(attempts: impl Iterator<Item = &'a Attempt>) -> f64 {
    attempts.filter_map(|attempt| attempt.spend.as_ref()).fold(0.0, |sum, spend| sum + spend.billed_usd())
}

fn ended_on(attempt: &Attempt, day: i64) -> bool {
    attempt.ended_at.map(Micros::day) == Some(day)
}

impl Run {
    fn role_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.history.attempts.iter().filter(|attempt| attempt.job == Job::Role)
    }

    /// Returns the agent sessions that count against limits. Those that were put off do not.
    pub fn sessions(&self) -> impl Iterator<Item = &Attempt> {
        self.role_attempts().filter(|attempt| !attempt.failure().is_some_and(Failure::is_postponement))
    }

    /// Returns the agent sessions that have ended and may have used something. Failed ones are included.
    pub(crate) fn ended_sessions(&self) -> impl Iterator<Item = &Attempt> {
        self.role_attempts().filter(|attempt| attempt.status != AttemptStatus::Open && !attempt.used_nothing())
    }

    pub(crate) fn usage(&self) -> Totals {
        Totals::of(&self.ended_sessions().map(|attempt| attempt.spend.as_ref()).collect::<Vec<_>>())
    }

    pub fn spent_usd(&self) -> f64 {
        billed(self.history.attempts.iter())
    }

    pub fn spent_usd_on(&self, day: i64) -> f64 {
        billed(self.history.attempts.iter().filter(|attempt| ended_on(attempt, day)))
    }

    /// Counts that day's sessions whose price is unknown or covered by a subscription.
    pub fn unpriced_on(&self, day: i64) -> u32 {
        let has_price = |spend: &Spend| !spend.notional && spend.models.iter().any(|usage| usage.usd.is_some());
        let unpriced = self.sessions().filter(|attempt| !attempt.spend.as_ref().is_some_and(has_price));
        unpriced.filter(|attempt| ended_on(attempt, day)).count() as u32
    }

    /// Returns the time that agents have worked. Waiting in queues, for people or for limits does not count.
    pub fn agent_millis(&self) -> u64 {
        self.sessions()
            .filter_map(|attempt| attempt.spend.as_ref())
            .map(|spend| spend.millis)
            .fold(0, u64::saturating_add)
    }
}
