//! One rate limit for each credential, shared by the colony through its broker.

use std::time::Duration;

use async_trait::async_trait;
use atta_bus::Bus;
use atta_connectors::{Error, Pace, Result, Throttle};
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
}

#[async_trait]
impl Throttle for SharedThrottle {
    async fn admit(&self, write: bool) -> Result<()> {
        let no_broker = |error: anyhow::Error| Error::Down(format!("the broker does not answer: {error}"));
        let until = self.bus.time(&atta_bus::RateLimit::hold(&self.name)).await.map_err(no_broker)?;
        if until > atta_client::now() {
            return Err(Error::Limited { until: Timestamp::from_microsecond(until).unwrap_or_default() });
        }
        let every = self.pace.every.as_micros() as i64;
        if every > 0 && (write || self.pace.reads_too) {
            let next = |last: i64| Some(last.max(atta_client::now() - every * i64::from(self.pace.burst)) + every);
            let turn = self.bus.move_time(&atta_bus::RateLimit::pace(&self.name), next).await.map_err(no_broker)?;
            tokio::time::sleep(Duration::from_micros((turn.unwrap_or(0) - atta_client::now()).max(0) as u64)).await;
        }
        Ok(())
    }

    async fn hold(&self, until: Timestamp) {
        let until = until.as_microsecond().min(atta_client::now() + LONGEST_HOLD);
        if let Err(error) =
            self.bus.move_time(&atta_bus::RateLimit::hold(&self.name), |known| (until > known).then_some(until)).await
        {
            tracing::warn!("a rate limit could not be shared: {error:#}");
        }
    }
}
