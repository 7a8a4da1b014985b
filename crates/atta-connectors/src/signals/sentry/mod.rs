//! Reads Sentry's events, issues and webhooks. If one of them names its issue, the issue's id is its fingerprint.

mod event;
mod fields;
mod issue;
mod poll;
mod stack;
pub mod traces;

use atta_text::english;
use serde_json::Value;

pub(super) use self::event::describe;
pub use self::poll::{SentryIssue, SentrySettings, sentry, sentry_issue};
use super::finding::Finding;
use crate::json::Lenient;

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
    shape(value).is_some()
}

pub fn read(value: &Value) -> Result<Vec<Finding>, String> {
    let data = &value["data"];
    match shape(value).ok_or_else(|| english!("signal.not_sentry"))? {
        Shape::Event if value["type"] == "transaction" => Ok(traces::of_transaction(value)),
        Shape::Event => Ok(Vec::from_iter(event::read(value)?)),
        Shape::Issue => issue::read(value, value["status"].text()),
        Shape::Webhook if data["issue"].is_object() => match value["action"].text() {
            action @ ("resolved" | "archived" | "ignored") => issue::read(&data["issue"], action),
            _ => issue::read(&data["issue"], data["issue"]["status"].text()),
        },
        // Webhooks about comments, installations and metric alerts contain no event.
        Shape::Webhook => match data.get("event").or(data.get("error")) {
            Some(event) => Ok(Vec::from_iter(event::read(event)?)),
            None => Ok(Vec::new()),
        },
    }
}
