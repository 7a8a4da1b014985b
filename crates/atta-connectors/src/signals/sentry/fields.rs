//! The fields that Sentry's events and issues share.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde_json::Value;

use crate::json::Lenient;
use crate::signals::strengths::{DOUBTFUL, RUNTIME_ERROR};

pub const WORKER: &str = "sentry-worker";

pub fn category(level: &str) -> Option<&'static str> {
    match level {
        "info" | "debug" | "log" => None,
        "warning" | "warn" => Some(DOUBTFUL),
        _ => Some(RUNTIME_ERROR),
    }
}

pub fn of_issue(id: &str) -> String {
    format!("sentry:{}", crate::cut(id, 40))
}

/// Parses epoch seconds, or a text that may have no time zone.
pub fn time(value: &Value) -> Option<Timestamp> {
    if let Some(seconds) = value.as_f64() {
        return Timestamp::from_millisecond((seconds * 1000.0) as i64).ok();
    }
    value.text().parse().ok().or_else(|| Offset::UTC.to_timestamp(value.text().parse::<DateTime>().ok()?).ok())
}

/// Returns the message without the statement, its values or the failing row, which database libraries append.
pub fn message(text: &str) -> &str {
    let text = crate::cut(text, 4000);
    let end = ["[SQL: ", "[parameters: ", "\nDETAIL: "].iter().filter_map(|mark| text.find(mark)).min();
    text[..end.unwrap_or(text.len())].trim()
}
