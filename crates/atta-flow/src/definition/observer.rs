//! What a role that observes has without a file: its flow, and the shape of its result.

use serde_json::{Value, json};

const MOST_SIGNALS: usize = 100;

pub fn flow_name(role: &str) -> String {
    format!("observe-{role}")
}

pub(crate) fn schema() -> Value {
    json!({"type": "object", "required": ["signals"], "properties": {"signals": {
        "type": "array",
        "description": "What you found. None is a good answer.",
        "maxItems": MOST_SIGNALS,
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
