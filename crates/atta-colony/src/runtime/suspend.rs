//! Detects that the process was suspended, as on a laptop that slept.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

const TICK: Duration = Duration::from_secs(1);
const GAP_MICROS: i64 = 5_000_000;

/// This uses the wall clock, because the monotonic clock stops while the machine sleeps.
pub(crate) struct SuspendWatch {
    seen: AtomicI64,
    slept: AtomicBool,
}

impl SuspendWatch {
    pub fn new() -> Self {
        Self { seen: atta_client::now().into(), slept: false.into() }
    }

    pub fn has_slept(&self) -> bool {
        let gap = atta_client::now() - self.seen.swap(atta_client::now(), Ordering::Relaxed) > GAP_MICROS;
        self.slept.fetch_or(gap, Ordering::Relaxed) || gap
    }

    pub async fn watch(&self) -> Infallible {
        loop {
            tokio::time::sleep(TICK).await;
            self.has_slept();
        }
    }
}
