//! Lets a command tell its user what it waits for.

use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use atta_text::english;
use tokio::time::timeout;

/// A wait is long after this time.
pub const LONG_WAIT: Duration = Duration::from_secs(4);

static TELL: OnceLock<fn(&str)> = OnceLock::new();

/// From now on, `tell` gets a sentence for each long wait of this process.
pub fn tell_of_long_waits(tell: fn(&str)) {
    TELL.get_or_init(|| tell);
}

/// `what` names what `work` waits for.
pub async fn waiting_for<T>(what: impl FnOnce() -> String, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Some(tell) = TELL.get() {
        match timeout(LONG_WAIT, &mut work).await {
            Ok(done) => return done,
            Err(_) => tell(&english!("waits.waiting", what = what())),
        }
    }
    work.await
}
