//! Rate limits.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::{Error, Result};

/// The rate at which a service accepts requests. The default has no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Pace {
    /// The average time between two requests.
    pub every: Duration,
    /// How many requests may be sent at once.
    pub burst: u32,
    /// If false, only writes are paced.
    pub reads_too: bool,
}

/// The rate limit of one credential. Every client that uses the credential shares it.
#[async_trait]
pub trait Throttle: Send + Sync {
    /// The client calls this before every request. It may wait, or return `Limited`.
    async fn admit(&self, write: bool) -> Result<()>;
    /// Blocks requests until this time, because the service asked for a wait or the allowance is used up.
    async fn hold(&self, until: Timestamp);
}

/// A throttle for one process. It obeys the waits that a service asks for, and does not pace requests.
#[derive(Default)]
pub struct LocalThrottle {
    held_until: Mutex<Timestamp>,
}

#[async_trait]
impl Throttle for LocalThrottle {
    async fn admit(&self, _write: bool) -> Result<()> {
        let until = *self.held_until.lock();
        if until > Timestamp::now() { Err(Error::Limited { until }) } else { Ok(()) }
    }

    async fn hold(&self, until: Timestamp) {
        let mut held = self.held_until.lock();
        *held = until.max(*held);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_hold_is_never_shortened() {
        let throttle = LocalThrottle::default();
        throttle.hold(Timestamp::MAX).await;
        throttle.hold(Timestamp::UNIX_EPOCH).await;
        assert_eq!(throttle.admit(false).await, Err(Error::Limited { until: Timestamp::MAX }));
    }
}
