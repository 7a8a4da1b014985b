//! Turns an error of a forge, a tracker or chat into the failure that the engine acts on.

use std::time::Duration;

use atta_git::origin::RemoteError;
use atta_wire::{Backoff, BranchOrder, Failure, FailureKind, Problem};

use crate::edge::errors::{Outlook, outlook};

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(5 * 60) };
/// With the back-off, a missing repository is tried for about a minute.
const NOT_FOUND_TRIES: u32 = 6;

/// A service that is down only delays the run. A refusal needs a person. It returns `None` for atta's own errors.
pub(super) fn to_failure(error: &anyhow::Error, order: &BranchOrder) -> Option<Failure> {
    let may_be_a_proxy =
        matches!(error.downcast_ref(), Some(RemoteError::NotFound(_))) && order.failures < NOT_FOUND_TRIES;
    let down = (FailureKind::ForgeDown, Some(BACKOFF.delay(order.failures)));
    let (kind, wait) = match outlook(error).or(error.is::<Problem>().then_some(Outlook::Refused))? {
        Outlook::LimitedUntil(until) => {
            (FailureKind::RateLimit, Some(Duration::from_micros((until - atta_client::now()).max(0) as u64)))
        }
        Outlook::Down => down,
        Outlook::Refused if may_be_a_proxy => down,
        Outlook::Refused => (FailureKind::ForgeRefused, None),
    };
    let failure = Failure::new(kind, error.to_string());
    Some(wait.map_or(failure.clone(), |wait| failure.retry_after(wait)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_counts_as_missing_only_after_several_tries() {
        let error = RemoteError::NotFound(String::new()).into();
        let kind = |failures| to_failure(&error, &BranchOrder { failures, ..BranchOrder::default() }).unwrap().kind();
        assert_eq!([0, NOT_FOUND_TRIES].map(kind), [FailureKind::ForgeDown, FailureKind::ForgeRefused]);
    }
}
