//! The part of a reviewer's schema that demands a verdict on each criterion.

use atta_text::english;
use atta_wire::Task;
use serde_json::{Value, json};

/// The schema goes on a command line, so it names only this many numbers one by one.
const MAX_NAMED: usize = 100;

/// Returns true if an `output` schema has the array for verdicts.
pub(crate) fn is_for_verdicts(output: &Value) -> bool {
    let declared = &output["properties"]["criteria"];
    declared["type"] == "array" && declared.get("items").is_none_or(|entry| entry["properties"].get("met").is_some())
}

/// Returns the reviewer's `output` schema for this task. One without an array `criteria` stays as it is.
///
/// atta does not validate results against the returned schema: a missing verdict leaves its criterion unjudged.
pub(crate) fn demand_verdicts(output: &Value, task: &Task) -> Value {
    let (mut output, count) = (output.clone(), task.criteria_with_owners().count());
    if count == 0 || !is_for_verdicts(&output) {
        return output;
    }
    require(&mut output, "criteria");
    let criteria = &mut output["properties"]["criteria"];
    criteria["description"] = json!(english!("schema.verdicts", count));
    let entry = &mut criteria["items"];
    entry["type"] = json!("object");
    let is_closed = entry["additionalProperties"] == false;
    for (name, schema) in [
        ("number", json!({"type": "integer", "minimum": 1, "maximum": count})),
        ("met", json!({"type": "boolean"})),
        ("note", json!({"type": "string", "description": english!("schema.verdict_evidence")})),
    ] {
        // A field that the role's own file forbids would make the result invalid.
        if !is_closed || entry["properties"].get(name).is_some() {
            entry["properties"][name] = schema;
            require(entry, name);
        }
    }
    // A mere count of the verdicts would accept one number twice.
    let has =
        |number| json!({"type": "array", "contains": {"type": "object", "properties": {"number": {"const": number}}}});
    criteria["allOf"] = (1..=count.min(MAX_NAMED)).map(has).collect();
    output
}

fn require(schema: &mut Value, name: &str) {
    match schema["required"].as_array_mut() {
        Some(required) if required.iter().any(|own| own == name) => {}
        Some(required) => required.push(json!(name)),
        None => schema["required"] = json!([name]),
    }
}
