//! Ends the work that waits for a service, so that a forge which hangs does not keep the worker from stopping.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const GRACE: Duration = Duration::from_secs(2);

/// Returns `None` if `work` has not finished shortly after `stop`.
pub(super) async fn unless_stopped<T>(stop: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        done = work => Some(done),
        () = async { stop.cancelled().await; sleep(GRACE).await } => None,
    }
}
