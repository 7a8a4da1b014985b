//! The ways in which a mock server can be made to fail.

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// A 403 that states no wait.
    SecondaryLimit,
    /// A 429 with `Retry-After`.
    TooMany {
        seconds: u64,
    },
    Outage,
    /// A 200 that is not the API's.
    LoginPage,
    /// The request is carried out, and then answered with a 504.
    LostReply,
}
