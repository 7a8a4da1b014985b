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

impl Deposit {
    /// Returns the deposit that ends a scan. It withdraws the scan's findings that have not been reported at `at`.
    pub fn end_of_scan(worker: &str, scan: &str, at: Timestamp) -> Self {
        Self {
            scope: crate::SCAN.to_owned(),
            location: scan.to_owned(),
            worker: worker.to_owned(),
            strength: 0.0,
            half_life_days: 1.0,
            metadata: Map::new(),
            id: scan.to_owned(),
            at,
        }
    }

    /// Returns the names that its source has for the service, the more exact one first.
    pub fn services(&self) -> impl Iterator<Item = &str> {
        [meta::SERVICE, meta::PROJECT].into_iter().map(|key| self.text(key).trim()).filter(|name| !name.is_empty())
    }

    /// Returns the fingerprint of the deposit's finding. Without one of its own, that is its source and its category.
    pub fn finding(&self) -> String {
        match (self.text(meta::FINGERPRINT), self.text(meta::CATEGORY)) {
            ("", "") => self.worker.clone(),
            ("", category) => format!("{}:{category}", self.worker),
            (fingerprint, _) => fingerprint.to_owned(),
        }
    }

    /// Returns true for the end of a scan whose tool failed. It withdraws nothing.
    pub fn is_failed_scan(&self) -> bool {
        self.scope == crate::SCAN && self.metadata.get(meta::UNREAD) == Some(&Value::Bool(true))
    }

    /// Lists the texts of a list in the metadata.
    pub fn texts(&self, key: &str) -> impl Iterator<Item = &str> {
        self.metadata.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    /// Returns a text of the metadata, or an empty one.
    pub fn text(&self, key: &str) -> &str {
        self.metadata.get(key).and_then(Value::as_str).unwrap_or_default()
    }
}

/// The keys of `metadata` that mean something to atta.
pub mod meta {
    pub const CATEGORY: &str = "category";
    pub const ENVIRONMENT: &str = "environment";
    /// The service that the signal came from, and its project in Sentry. Either can name one of `[services]`.
    pub const SERVICE: &str = "service";
    pub const PROJECT: &str = "project";
    /// The release that was running, and the machine that it ran on.
    pub const RELEASE: &str = "release";
    pub const HOST: &str = "host";
    /// Identifies one finding at a location. It stays the same when the finding recurs.
    pub const FINGERPRINT: &str = "fingerprint";
    pub const TITLE: &str = "title";
    pub const DETAIL: &str = "detail";
    pub const URL: &str = "url";
    pub const LINE: &str = "line";
    /// Further paths, best first. If `location` is not a file of the repository, the first of these that is one counts.
    pub const FRAMES: &str = "frames";
    /// An error's [frames](crate::Frame), innermost first. They decide its file, in place of `location`.
    pub const STACK: &str = "stack";
    /// The commit that the source blames for the finding.
    pub const COMMIT: &str = "commit";
    /// The rule of a static tool.
    pub const RULE: &str = "rule";
    /// Names the series of reports that the deposit belongs to. A later deposit with the same id replaces it.
    pub const SCAN: &str = "scan";
    /// Further scans whose end withdraws the finding.
    pub const WIDER_SCANS: &str = "wider_scans";
    /// How many results a scan's finding has.
    pub const RESULTS: &str = "results";
    /// At the end of a scan, the locations that the tool could not read, or `true` if it failed as a whole.
    pub const UNREAD: &str = "unread";
    /// The fraction of a scan's finding that counts for the score.
    pub const DISCOUNT: &str = "discount";
    /// If this is true, a stronger deposit with the same id replaces it.
    pub const GROWS: &str = "grows";
    /// An error's events on the deposit's day, its users, the time of its first event, and how it develops.
    pub const EVENTS: &str = "events";
    pub const USERS: &str = "users";
    pub const FIRST_SEEN: &str = "first_seen";
    pub const TREND: &str = "trend";
    /// The endpoint or the query of the same event. These keys link the endpoint or query to the code.
    pub const ENDPOINT: &str = "endpoint";
    pub const SQL: &str = "sql";
    /// Says which observer's pass, run or person made the deposit. This is text for people.
    pub const SOURCE: &str = "source";
    /// The name of the observer that made the deposit.
    pub const OBSERVER: &str = "observer";
    /// A triage task's copy of a deposit about an endpoint or a query has this: the [frame](crate::Frame) of its code.
    pub const CODE: &str = "code";
    /// The id of the run that made the deposit.
    pub const RUN: &str = "run";
    /// For a negative deposit, these say why it was made and when the finding comes back.
    pub const REASON: &str = "reason";
    pub const RETURNS_WHEN: &str = "returns_when";
}
