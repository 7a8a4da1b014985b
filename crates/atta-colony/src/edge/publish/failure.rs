//! Turns an error of a forge, a tracker or chat into the failure that the engine acts on.

use std::time::Duration;

use atta_connectors::Error;
use atta_git::origin::RemoteError;
use atta_wire::{Backoff, BranchOrder, Failure, FailureKind, Problem};

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(5 * 60) };

/// A service that is down only delays the run. A refusal needs a person. It returns `None` for atta's own errors.
pub(super) fn to_failure(error: &anyhow::Error, order: &BranchOrder) -> Option<Failure> {
    let backoff = BACKOFF.delay(order.failures);
    let (kind, wait) = match (error.downcast_ref::<Error>(), error.downcast_ref::<RemoteError>()) {
        (Some(Error::Limited { until }), _) => (
            FailureKind::RateLimit,
            Some(Duration::from_micros((until.as_microsecond() - atta_client::now()).max(0) as u64)),
        ),
        (Some(Error::Down(_)), _) | (_, Some(RemoteError::Down(_) | RemoteError::Moved)) => {
            (FailureKind::ForgeDown, Some(backoff))
        }
        (None, None) if !error.is::<Problem>() => return None,
        _ => (FailureKind::ForgeRefused, None),
    };
    let failure = Failure::new(kind, error.to_string());
    Some(wait.map_or(failure.clone(), |wait| failure.retry_after(wait)))
}
