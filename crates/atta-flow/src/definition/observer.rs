//! A role that observes needs no flow file and no schema of its own. This module names its flow and gives the schema.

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
        "description": "What you found. None is a good answer.",
        "maxItems": MAX_SIGNALS,
        "items": {"type": "object", "required": ["file", "category", "title"], "properties": {
            "file": {"type": "string", "description": "From the repository's root."},
            "line": {"type": "integer", "minimum": 0},
            "category": {"type": "string", "description": "The kind of fault, in snake_case. Use the same word for the same kind."},
            "title": {"type": "string"},
            "detail": {"type": "string", "description": "What goes wrong, and when."},
            "doubtful": {"type": "boolean", "description": "You could not confirm it."}
        }}
    }}})
}
