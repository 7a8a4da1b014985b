//! A role that observes needs no flow file and no schema of its own. This module names its flow and gives the schema.

use atta_text::english;
use serde_json::{Value, json};

const MAX_SIGNALS: usize = 100;

const FLOW_PREFIX: &str = "observe-";

pub fn flow_name(role: &str) -> String {
    format!("{FLOW_PREFIX}{role}")
}

/// Returns true for a name that [`flow_name`] makes.
pub fn is_flow_name(flow: &str) -> bool {
    flow.starts_with(FLOW_PREFIX)
}

pub(crate) fn schema() -> Value {
    json!({"type": "object", "required": ["signals"], "properties": {"signals": {
        "type": "array",
        "description": english!("schema.observations"),
        "maxItems": MAX_SIGNALS,
        "items": {"type": "object", "required": ["file", "category", "title"], "properties": {
            "file": {"type": "string", "description": english!("schema.path")},
            "line": {"type": "integer", "minimum": 0},
            "category": {"type": "string", "description": english!("schema.category")},
            "title": {"type": "string"},
            "detail": {"type": "string", "description": english!("schema.observation")},
            "doubtful": {"type": "boolean", "description": english!("schema.unconfirmed")}
        }}
    }}})
}
