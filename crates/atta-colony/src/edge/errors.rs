//! Sorts the errors of forges and trackers by what the edge should do about them.

use anyhow::Result;
use atta_connectors::Error;

/// Returns `None` in place of an error that says that the service is unavailable for now.
pub(super) fn unless_down<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.downcast_ref(), Some(Error::Down(_) | Error::Limited { .. })) => Ok(None),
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
    error.downcast_ref().is_some_and(|error| match error {
        Error::Credential(_) | Error::Forbidden(_) | Error::NotFound(_) | Error::Refused(_) => true,
        Error::Limited { .. } | Error::Down(_) => false,
    })
}

pub(super) fn is_not_found(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::NotFound(_)))
}
