//! The delay before something that has failed is tried again.

use std::time::Duration;

/// A delay that doubles with each failure, up to a limit.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// Returns the delay after a failure. `earlier` is the number of failures before that one.
    pub fn delay(self, earlier: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(earlier)).min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_its_limit() {
        let backoff = Backoff { first: Duration::from_secs(10), longest: Duration::from_secs(60) };
        assert_eq!([0, 1, 2, 3, u32::MAX].map(|earlier| backoff.delay(earlier).as_secs()), [10, 20, 40, 60, 60]);
    }
}
