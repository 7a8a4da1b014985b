//! A row's properties as text. Notion adds kinds of property from time to time, so they are read by their shape.

use serde_json::Value;

use super::wire::Property;
use crate::json::Lenient;
use crate::tracker::{Attachment, Details};

/// These name people, or say what the ticket says elsewhere.
const LEFT_OUT: [&str; 8] =
    ["title", "status", "people", "created_by", "last_edited_by", "last_edited_time", "email", "phone_number"];

/// `url` is the row's address in the API.
pub fn read(page: &Value, relations: &[Property], url: &str) -> Details {
    let mut details = Details::default();
    for (name, cell) in page["properties"].as_object().into_iter().flatten() {
        if cell["type"] == "relation" && relations.iter().any(|own| own.name == *name) {
            details.links.extend(cell["relation"].items().iter().map(|row| (name.clone(), row["id"].text().into())));
        } else if cell["type"] != "files" {
            details.add_field(name, &text(cell));
        }
    }
    for (place, file) in files(page).enumerate() {
        let attachment = Attachment { name: file["name"].text().into(), url: format!("{url}#{place}"), bytes: 0 };
        details.files.push((attachment, None));
    }
    details
}

/// Lists the files of all properties.
pub fn files(page: &Value) -> impl Iterator<Item = &Value> {
    page["properties"].as_object().into_iter().flatten().flat_map(|(_, cell)| cell["files"].items())
}

fn text(value: &Value) -> String {
    let join = |parts: &mut dyn Iterator<Item = &Value>, gap: &str| {
        Vec::from_iter(parts.map(text).filter(|part| !part.is_empty())).join(gap)
    };
    match (value, value["type"].text()) {
        (Value::Null, _) => String::new(),
        (Value::String(text), _) => text.clone(),
        (Value::Bool(_) | Value::Number(_), _) => value.to_string(),
        (Value::Array(items), _) if value[0]["plain_text"].is_string() => {
            items.iter().map(|piece| piece["plain_text"].text()).collect()
        }
        (Value::Array(items), _) => join(&mut items.iter(), ", "),
        (Value::Object(_), kind) if LEFT_OUT.contains(&kind) => String::new(),
        (Value::Object(_), "") => {
            join(&mut ["name", "prefix", "number", "start", "end"].iter().map(|key| &value[key]), " - ")
        }
        (Value::Object(_), kind) => text(&value[kind]),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_property_becomes_text_and_people_are_left_out() {
        let cell = |kind: &str, value: Value| json!({ "id": "x", "type": kind, kind: value });
        let page = json!({ "properties": {
            "端末": cell("multi_select", json!([{ "name": "iPhone" }, { "name": "iPad" }])),
            "Note": cell("rich_text", json!([{ "plain_text": "a" }, { "plain_text": "b" }])),
            "Sum": cell("formula", json!({ "type": "number", "number": 3 })),
            "Due": cell("date", json!({ "start": "2026-12-05", "end": null })),
            "Empty": cell("select", Value::Null),
            "Owner": cell("people", json!([{ "name": "Someone" }])),
            "Shots": cell("files", json!([{ "name": "a.png", "type": "file", "file": { "url": "signed" } }])),
        }});
        let details = read(&page, &[], "row");
        let fields = Vec::from_iter(details.fields.iter().map(|(name, value)| format!("{name}={value}")));
        assert_eq!(fields, ["端末=iPhone, iPad", "Note=ab", "Sum=3", "Due=2026-12-05"]);
        assert_eq!(details.files, [(Attachment { name: "a.png".into(), url: "row#0".into(), bytes: 0 }, None)]);
    }
}
