//! Turns an error of a forge, a tracker or chat into the failure that the engine acts on.

use std::time::Duration;

use atta_wire::{Backoff, BranchOrder, Failure, FailureKind, Problem};

use crate::edge::errors::{Outlook, outlook};

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(5 * 60) };

/// A service that is down only delays the run. A refusal needs a person. It returns `None` for atta's own errors.
pub(super) fn to_failure(error: &anyhow::Error, order: &BranchOrder) -> Option<Failure> {
    let (kind, wait) = match outlook(error).or(error.is::<Problem>().then_some(Outlook::Refused))? {
        Outlook::LimitedUntil(until) => {
            (FailureKind::RateLimit, Some(Duration::from_micros((until - atta_client::now()).max(0) as u64)))
        }
        Outlook::Down => (FailureKind::ForgeDown, Some(BACKOFF.delay(order.failures))),
        Outlook::Refused => (FailureKind::ForgeRefused, None),
    };
    let failure = Failure::new(kind, error.to_string());
    Some(wait.map_or(failure.clone(), |wait| failure.retry_after(wait)))
}
