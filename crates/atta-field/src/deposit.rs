//! A deposit is one signal about a location. Its strength is positive or negative, and decays.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Deposit {
    pub scope: String,
    /// The location as the source wrote it. It is mapped to the repository's files when the field is read.
    pub location: String,
    pub worker: String,
    pub strength: f64,
    pub half_life_days: f64,
    pub metadata: Map<String, Value>,
    /// Deposits with the same `worker` and `id` count once.
    pub id: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

/// The keys of `metadata` that mean something to atta.
pub mod meta {
    pub const CATEGORY: &str = "category";
    pub const ENVIRONMENT: &str = "environment";
    /// Identifies one finding at a location. It stays the same when the finding recurs.
    pub const FINGERPRINT: &str = "fingerprint";
    pub const TITLE: &str = "title";
    pub const DETAIL: &str = "detail";
    pub const URL: &str = "url";
    pub const LINE: &str = "line";
    /// Further paths, best first. If `location` is not a file of the repository, the first of these that is one counts.
    pub const FRAMES: &str = "frames";
    /// The endpoint or the query of the same event. These keys link the endpoint or query to the code.
    pub const ENDPOINT: &str = "endpoint";
    pub const SQL: &str = "sql";
    /// Says which observer's pass, run or person made the deposit. This is text for people.
    pub const SOURCE: &str = "source";
    /// The id of the run that made the deposit.
    pub const RUN: &str = "run";
    /// For a negative deposit, these say why it was made and when the finding comes back.
    pub const REASON: &str = "reason";
    pub const RETURNS_WHEN: &str = "returns_when";
}
