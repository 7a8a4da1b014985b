//! What atta asks Datadog about.

use std::collections::BTreeMap;

pub const WORKER: &str = "datadog-worker";

/// Each pass reads this many days, so it makes up for missed passes.
pub const DAYS: i64 = 7;

#[derive(Clone)]
pub struct DatadogSettings {
    /// The API's address, in the form `https://api.SITE`.
    pub url: String,
    pub api_key: String,
    pub app_key: String,
    pub service: String,
    pub environment: Option<String>,
    /// An endpoint is slow if its 95th percentile over a day reaches this.
    pub slow_ms: f64,
    pub slow_sql_ms: f64,
    /// A resource with fewer spans in a day gives no signal.
    pub min_count: u64,
    /// The ratio of a day's cost to the usual cost that counts as a spike. 0 switches this signal off.
    pub cost_spike: f64,
    /// Span queries that replace those for `endpoints`, `sql` and `errors`. An empty query switches its signal off.
    pub queries: BTreeMap<String, String>,
}
