//! Sentry's events, issues and webhooks. Whatever names its issue has that as its fingerprint.

mod event;
mod issue;
mod poll;
mod stack;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use ring::hmac;
use serde_json::Value;

pub use self::poll::{SentrySettings, sentry, sentry_issue};
use super::finding::Finding;
use super::strengths::{DOUBTFUL, RUNTIME_ERROR};
use crate::json::Lenient;

const WORKER: &str = "sentry-worker";

/// Checks `Sentry-Hook-Signature` against the raw body, in constant time. An empty secret signs nothing.
pub fn sentry_signed(body: &[u8], signature: &str, client_secret: &str) -> bool {
    let secret = client_secret.trim();
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    !secret.is_empty() && hex::decode(signature.trim()).is_ok_and(|tag| hmac::verify(&key, body, &tag).is_ok())
}

enum Shape {
    Webhook,
    Issue,
    Event,
}

fn shape(value: &Value) -> Option<Shape> {
    let has = |key: &str| !value[key].is_null();
    if has("action") && has("data") {
        Some(Shape::Webhook)
    } else if has("lastSeen") || has("shortId") {
        Some(Shape::Issue)
    } else {
        let marked = ["event_id", "eventID", "exception", "logentry"].into_iter().any(has);
        (marked || (has("message") && has("platform"))).then_some(Shape::Event)
    }
}

pub fn recognises(value: &Value) -> bool {
    value.as_array().map_or(Some(value), |list| list.first()).is_none_or(|first| shape(first).is_some())
}

pub fn read(value: &Value) -> Result<Vec<Finding>, String> {
    let Some(list) = value.as_array() else { return one(value) };
    let each = (1..).zip(list).map(|(number, item)| one(item).map_err(|cause| format!("item {number}: {cause}")));
    Ok(each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

fn one(value: &Value) -> Result<Vec<Finding>, String> {
    let data = &value["data"];
    match shape(value).ok_or("it is not a Sentry event, issue or webhook")? {
        Shape::Event => Ok(Vec::from_iter(event::read(value)?)),
        Shape::Issue => issue::read(value, value["status"].text()),
        Shape::Webhook if data["issue"].is_object() => match value["action"].text() {
            action @ ("resolved" | "archived" | "ignored") => issue::read(&data["issue"], action),
            _ => issue::read(&data["issue"], data["issue"]["status"].text()),
        },
        // Comments, installations and metric alerts hold no event.
        Shape::Webhook => match data.get("event").or(data.get("error")) {
            Some(event) => Ok(Vec::from_iter(event::read(event)?)),
            None => Ok(Vec::new()),
        },
    }
}

fn category(level: &str) -> Option<&'static str> {
    match level {
        "info" | "debug" | "log" => None,
        "warning" | "warn" => Some(DOUBTFUL),
        _ => Some(RUNTIME_ERROR),
    }
}

fn of_issue(id: &str) -> String {
    format!("sentry:{}", crate::cut(id, 40))
}

/// Epoch seconds, or a text that may lack its zone.
fn time(value: &Value) -> Option<Timestamp> {
    if let Some(seconds) = value.as_f64() {
        return Timestamp::from_millisecond((seconds * 1000.0) as i64).ok();
    }
    value.text().parse().ok().or_else(|| Offset::UTC.to_timestamp(value.text().parse::<DateTime>().ok()?).ok())
}

/// Database libraries append the statement, its values or the offending row.
fn message(text: &str) -> &str {
    let text = crate::cut(text, 4000);
    let end = ["[SQL: ", "[parameters: ", "\nDETAIL: "].iter().filter_map(|mark| text.find(mark)).min();
    text[..end.unwrap_or(text.len())].trim()
}
