//! One rate limit for each credential, shared by the colony through its broker.

use std::time::Duration;

use async_trait::async_trait;
use atta_bus::{Bus, RateLimit};
use atta_client::now;
use atta_connectors::{Allowance, Error, Pace, Result, Throttle};
use atta_supervisor::activity;
use atta_text::english;
use jiff::Timestamp;

/// The longest wait that a service can impose, in microseconds. After that, atta tries again.
const LONGEST_HOLD: i64 = 2 * 3_600_000_000;

pub(super) struct SharedThrottle {
    bus: Bus,
    name: String,
    pace: Pace,
}

impl SharedThrottle {
    pub fn new(bus: &Bus, credential: &str, pace: Pace) -> Self {
        Self { bus: bus.clone(), name: atta_wire::digest(credential)[..16].to_owned(), pace }
    }

    fn hold_key(&self, allowance: Allowance) -> RateLimit {
        let suffix = match allowance {
            Allowance::General => "",
            Allowance::Search => "-search",
            Allowance::Graphql => "-graphql",
        };
        RateLimit::hold(&format!("{}{suffix}", self.name))
    }
}

#[async_trait]
impl Throttle for SharedThrottle {
    async fn admit(&self, write: bool, allowance: Allowance) -> Result<()> {
        let no_broker = |error: anyhow::Error| Error::Down(english!("edge.broker_silent", error));
        for allowance in allowance.with_general() {
            let until = self.bus.time(&self.hold_key(allowance)).await.map_err(no_broker)?;
            if until > now() {
                return Err(Error::Limited { until: Timestamp::from_microsecond(until).unwrap_or_default() });
            }
        }
        if !self.pace.every.is_zero() && (write || self.pace.reads_too) {
            let next = |last: i64| Some(next_slot(self.pace, last, now()));
            let slot = self.bus.move_time(&RateLimit::pace(&self.name), next).await.map_err(no_broker)?;
            activity::sleep(Duration::from_micros((slot.unwrap_or(0) - now()).max(0) as u64)).await;
        }
        Ok(())
    }

    async fn hold(&self, until: Timestamp, allowance: Allowance) {
        let until = until.as_microsecond().min(now() + LONGEST_HOLD);
        if let Err(error) =
            self.bus.move_time(&self.hold_key(allowance), |known| (until > known).then_some(until)).await
        {
            tracing::warn!("a rate limit could not be shared: {error:#}");
        }
    }
}

/// Returns the time at which the next request may be sent. Unused time is saved up, for at most one burst.
fn next_slot(pace: Pace, last_slot: i64, now: i64) -> i64 {
    let every = pace.every.as_micros() as i64;
    last_slot.max(now - every * i64::from(pace.burst)) + every
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_later_requests_keep_the_pace() {
        let (pace, mut slot) = (Pace { every: Duration::from_micros(10), burst: 3, reads_too: false }, 0);
        let mut wait_at = |now: i64| {
            slot = next_slot(pace, slot, now);
            (slot - now).max(0)
        };
        assert_eq!([1000; 5].map(&mut wait_at), [0, 0, 0, 10, 20]);
        assert_eq!([9000; 4].map(&mut wait_at), [0, 0, 0, 10], "a long pause earns only one burst");
    }
}
