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

/// The part of a rate limit that a request uses. GitHub counts searches and GraphQL apart from the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Allowance {
    General,
    Search,
    Graphql,
}

impl Allowance {
    /// Returns the allowances whose hold blocks a request. A general hold blocks every request.
    pub fn with_general(self) -> impl Iterator<Item = Self> + Send {
        [Self::General, self].into_iter().skip(usize::from(self == Self::General))
    }
}

/// The rate limit of one credential. Every client that uses the credential shares it.
#[async_trait]
pub trait Throttle: Send + Sync {
    /// The client calls this before every request. It may wait, or return `Limited`.
    async fn admit(&self, write: bool, allowance: Allowance) -> Result<()>;
    /// Blocks requests until this time, because the service asked for a wait or the allowance is used up.
    async fn hold(&self, until: Timestamp, allowance: Allowance);
}

/// A throttle for one process. It obeys the waits that a service asks for, and does not pace requests.
#[derive(Default)]
pub struct LocalThrottle {
    held_until: Mutex<[Timestamp; 3]>,
}

#[async_trait]
impl Throttle for LocalThrottle {
    async fn admit(&self, _write: bool, allowance: Allowance) -> Result<()> {
        let held = *self.held_until.lock();
        let until = allowance.with_general().map(|one| held[one as usize]).max().unwrap_or_default();
        if until > Timestamp::now() { Err(Error::Limited { until }) } else { Ok(()) }
    }

    async fn hold(&self, until: Timestamp, allowance: Allowance) {
        let held = &mut self.held_until.lock()[allowance as usize];
        *held = until.max(*held);
    }
}

/// A throttle that waits out a short limit, for work that needs more requests than one window allows.
pub struct PatientThrottle<S> {
    held: LocalThrottle,
    sleep: S,
}

impl<S> PatientThrottle<S> {
    const LONGEST_WAIT: Duration = Duration::from_secs(90);

    /// The caller gives `sleep`, so that its supervisor does not take the wait for a hang.
    pub fn new(sleep: S) -> Self {
        Self { held: LocalThrottle::default(), sleep }
    }
}

#[async_trait]
impl<S: Fn(Duration) -> F + Send + Sync, F: Future<Output = ()> + Send> Throttle for PatientThrottle<S> {
    async fn admit(&self, write: bool, allowance: Allowance) -> Result<()> {
        let Err(Error::Limited { until }) = self.held.admit(write, allowance).await else { return Ok(()) };
        let wait = Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default();
        if wait > Self::LONGEST_WAIT {
            return Err(Error::Limited { until });
        }
        // A service rounds its wait to whole seconds.
        (self.sleep)(wait + Duration::from_secs(1)).await;
        self.held.held_until.lock().iter_mut().filter(|held| **held <= until).for_each(|held| *held = Timestamp::MIN);
        Ok(())
    }

    async fn hold(&self, until: Timestamp, allowance: Allowance) {
        self.held.hold(until, allowance).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_hold_is_never_shortened() {
        let throttle = LocalThrottle::default();
        throttle.hold(Timestamp::MAX, Allowance::General).await;
        throttle.hold(Timestamp::UNIX_EPOCH, Allowance::General).await;
        assert_eq!(throttle.admit(false, Allowance::Search).await, Err(Error::Limited { until: Timestamp::MAX }));
    }
}
