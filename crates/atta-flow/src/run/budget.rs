//! What a run has used of its limits.

use atta_wire::{Failure, Job};

use super::{Attempt, Run};

pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// They stop other runs too, are no fault of this one, and lift by themselves.
pub const SHARED_STOPS: [&str; 3] = ["day_usd", "day_steps", "low_disk"];

/// The UTC day of a time, counted from the Unix epoch.
pub fn day_of(micros: i64) -> i64 {
    micros.div_euclid(MICROS_PER_DAY)
}

fn billed<'a>(attempts: impl Iterator<Item = &'a Attempt>) -> f64 {
    attempts.filter_map(|attempt| attempt.spend.as_ref()).fold(0.0, |sum, spend| sum + spend.billed_usd())
}

impl Run {
    /// But for those that a provider turned away.
    pub fn sessions(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts
            .iter()
            .filter(|attempt| attempt.job == Job::Role && !attempt.failure().is_some_and(Failure::passes))
    }

    pub fn spent_usd(&self) -> f64 {
        billed(self.attempts.iter())
    }

    pub fn spent_usd_on(&self, day: i64) -> f64 {
        billed(self.attempts.iter().filter(|attempt| attempt.ended_at.map(day_of) == Some(day)))
    }

    /// The sessions of that day whose price nobody knows, or that a subscription covers.
    pub fn unpriced_on(&self, day: i64) -> u32 {
        let priced = |attempt: &Attempt| {
            attempt
                .spend
                .iter()
                .filter(|spend| !spend.notional)
                .flat_map(|spend| &spend.models)
                .any(|usage| usage.usd.is_some())
        };
        self.sessions().filter(|attempt| attempt.ended_at.map(day_of) == Some(day) && !priced(attempt)).count() as u32
    }

    /// Waits in queues, for people and for limits are not part of it.
    pub fn agent_millis(&self) -> u64 {
        self.sessions().filter_map(|attempt| attempt.spend.as_ref()).map(|spend| spend.millis).sum()
    }
}
