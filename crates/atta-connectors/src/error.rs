//! The errors of all connectors, sorted by what the caller can do about them.

use jiff::Timestamp;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// No message contains a token or a webhook's URL.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the service's rate limit is reached; wait until {until:.0}")]
    Limited { until: Timestamp },
    /// The service is unreachable or failed. A write that ends in this error may still have taken effect.
    #[error("{0}; try again later, and check the address if the error persists")]
    Down(String),
    #[error("{0}; check the credential, and replace it if it has expired")]
    Credential(String),
    #[error("{0}; give atta's account or token the permission")]
    Forbidden(String),
    #[error("{0}; check the name, and that atta's account may see it")]
    NotFound(String),
    #[error("{0}; fix this before you try again")]
    Refused(String),
}

impl Error {
    /// Returns true if the service works but declined this one request, so other requests may still succeed.
    pub(crate) fn is_declined(&self) -> bool {
        match self {
            Self::Forbidden(_) | Self::NotFound(_) | Self::Refused(_) => true,
            Self::Limited { .. } | Self::Down(_) | Self::Credential(_) => false,
        }
    }
}

pub(crate) trait Found<T> {
    /// Turns `NotFound` into `None`.
    fn found(self) -> Result<Option<T>>;
    /// Also turns a refusal into `None`. Use this for requests that the caller can do without.
    fn granted(self) -> Result<Option<T>>;
}

impl<T> Found<T> for Result<T> {
    fn found(self) -> Result<Option<T>> {
        match self {
            Err(Error::NotFound(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    fn granted(self) -> Result<Option<T>> {
        match self {
            Err(error) if error.is_declined() => Ok(None),
            other => other.map(Some),
        }
    }
}
