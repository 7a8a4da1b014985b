//! A signed signal about a location, which fades.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Deposit {
    pub scope: String,
    /// As its source wrote it. It is mapped onto the repository on reading.
    pub location: String,
    pub worker: String,
    pub strength: f64,
    pub half_life_days: f64,
    pub metadata: Map<String, Value>,
    /// A repeat from the same worker counts once.
    pub id: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

/// The keys of `metadata` that mean something to atta.
pub mod meta {
    pub const CATEGORY: &str = "category";
    pub const ENVIRONMENT: &str = "environment";
    /// Names one finding among those of a location, and stays the same when it recurs.
    pub const FINGERPRINT: &str = "fingerprint";
    pub const TITLE: &str = "title";
    pub const DETAIL: &str = "detail";
    pub const URL: &str = "url";
    pub const LINE: &str = "line";
    /// Further paths, best first. The first of `location` and these that is a file of the repository counts.
    pub const FRAMES: &str = "frames";
    /// The endpoint or the query that the same event named, which joins that to the code.
    pub const ENDPOINT: &str = "endpoint";
    pub const SQL: &str = "sql";
    /// The pass of an observer, or the run, that left it.
    pub const SOURCE: &str = "source";
    /// Of a negative deposit: why, and on what condition the matter returns.
    pub const REASON: &str = "reason";
    pub const RETURNS_WHEN: &str = "returns_when";
}
