//! Sorts the errors of forges and trackers by what the edge should do about them.

use anyhow::Result;
use atta_connectors::Error;
use atta_git::origin::RemoteError;

/// Says whether another try at a request can succeed.
pub(super) enum Outlook {
    /// The rate limit ends at this time, in microseconds.
    LimitedUntil(i64),
    Down,
    Refused,
}

/// Returns `None` for an error that comes from neither a service nor a git remote.
pub(super) fn outlook(error: &anyhow::Error) -> Option<Outlook> {
    let of_service = error.downcast_ref().map(|error| match error {
        Error::Limited { until } => Outlook::LimitedUntil(until.as_microsecond()),
        Error::Down(_) => Outlook::Down,
        Error::Credential(_) | Error::Forbidden(_) | Error::NotFound(_) | Error::Refused(_) => Outlook::Refused,
    });
    of_service.or(error.downcast_ref().map(|error| match error {
        RemoteError::Down(_) | RemoteError::Moved | RemoteError::Queued => Outlook::Down,
        RemoteError::Credential(_) | RemoteError::Refused(_) | RemoteError::NotFound(_) => Outlook::Refused,
    }))
}

/// Returns `None` in place of an error that says that the service is unavailable for now.
pub(super) fn unless_down<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is::<Error>() && !is_permanent(&error) => Ok(None),
        result => result.map(Some),
    }
}

/// Returns true if every other request to the service would fail too. After any other error, a loop over many items
/// continues with the next one.
pub(super) fn affects_all_items(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error| match error {
        Error::Limited { .. } | Error::Credential(_) => true,
        Error::Down(_) | Error::Forbidden(_) | Error::NotFound(_) | Error::Refused(_) => false,
    })
}

/// Returns true if the service refuses the request, so that trying again would not help.
pub(super) fn is_permanent(error: &anyhow::Error) -> bool {
    error.is::<Error>() && matches!(outlook(error), Some(Outlook::Refused))
}

pub(super) fn is_not_found(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::NotFound(_)))
}
