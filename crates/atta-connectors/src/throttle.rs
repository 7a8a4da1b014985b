use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use crate::{Error, Result};

/// One for each credential, shared by everything that uses it.
#[async_trait]
pub trait Throttle: Send + Sync {
    /// Asked before every request. It may pace writes, or give `Limited`.
    async fn admit(&self, write: bool) -> Result<()>;
    /// The service has asked for a wait, or its allowance is used up.
    async fn hold(&self, until: Timestamp);
}

/// A throttle for one process. The default does not pace writes.
#[derive(Default)]
pub struct LocalThrottle {
    between_writes: Duration,
    next_write: tokio::sync::Mutex<Option<Instant>>,
    held_until: Mutex<Timestamp>,
}

impl LocalThrottle {
    pub fn new(between_writes: Duration) -> Self {
        Self { between_writes, ..Self::default() }
    }

    fn open(&self) -> Result<()> {
        let until = *self.held_until.lock().unwrap();
        if until > Timestamp::now() { Err(Error::Limited { until }) } else { Ok(()) }
    }
}

#[async_trait]
impl Throttle for LocalThrottle {
    async fn admit(&self, write: bool) -> Result<()> {
        self.open()?;
        if write {
            let mut next = self.next_write.lock().await;
            if let Some(turn) = *next {
                sleep_until(turn).await;
            }
            *next = Some(Instant::now() + self.between_writes);
        }
        // A hold may have come during the wait.
        self.open()
    }

    async fn hold(&self, until: Timestamp) {
        let mut held = self.held_until.lock().unwrap();
        *held = until.max(*held);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_write_waits_for_its_turn_and_a_read_does_not() {
        let throttle = LocalThrottle::new(Duration::from_secs(3600));
        assert_eq!(throttle.admit(true).now_or_never(), Some(Ok(())));
        assert_eq!(throttle.admit(true).now_or_never(), None);
        assert_eq!(throttle.admit(false).now_or_never(), Some(Ok(())));
    }

    #[tokio::test]
    async fn a_hold_is_never_shortened() {
        let throttle = LocalThrottle::default();
        throttle.hold(Timestamp::MAX).await;
        throttle.hold(Timestamp::UNIX_EPOCH).await;
        assert_eq!(throttle.admit(false).await, Err(Error::Limited { until: Timestamp::MAX }));
    }
}
