use jiff::Timestamp;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// No message holds a token or a webhook's URL.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the service's rate limit is reached; wait until {until:.0}")]
    Limited { until: Timestamp },
    /// A write that ends this way may have been carried out.
    #[error("{0}; try again later, and check the address if it lasts")]
    Down(String),
    #[error("{0}; check the credential, and replace it if it has expired")]
    Credential(String),
    #[error("{0}; give atta's account or token the permission")]
    Forbidden(String),
    #[error("{0}; check the name, and that atta's account may see it")]
    NotFound(String),
    #[error("{0}; this must be put right before it is tried again")]
    Refused(String),
}

pub(crate) trait Found<T> {
    /// `None` in place of `NotFound`.
    fn found(self) -> Result<Option<T>>;
    /// `None` too when the service will not do it, for things that the caller can do without.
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
            Err(Error::Forbidden(_) | Error::Refused(_)) => Ok(None),
            other => other.found(),
        }
    }
}
