//! The ways in which a mock server can be made to fail.

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// The answer is a 403 that does not say how long to wait.
    SecondaryLimit,
    /// The answer is a 429 with `Retry-After`.
    TooMany {
        seconds: u64,
    },
    /// The answer is a 4xx status that only its text marks as passing, such as GitHub's "was submitted too quickly".
    TryAgain,
    Outage,
    /// The answer is a web page with status 200.
    LoginPage,
    /// The request is carried out, and then answered with a 504.
    LostReply,
}
