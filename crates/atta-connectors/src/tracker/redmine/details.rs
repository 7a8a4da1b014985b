//! An issue's standard fields, its custom fields and its relations. Plugins add custom fields of any shape.

use serde_json::Value;

use crate::json::Lenient;
use crate::tracker::Details;

const FIELDS: [(&str, &str); 6] = [
    ("Tracker", "/tracker/name"),
    ("Priority", "/priority/name"),
    ("Category", "/category/name"),
    ("Target version", "/fixed_version/name"),
    ("Start date", "/start_date"),
    ("Due date", "/due_date"),
];

pub fn read(issue: &Value, versions: &Value) -> Details {
    let mut details = Details::default();
    for (name, pointer) in FIELDS {
        details.add_field(name, issue.pointer(pointer).map_or("", Lenient::text));
    }
    for field in issue["custom_fields"].items() {
        let (name, value) = (field["name"].text(), &field["value"]);
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
        let values = values.filter_map(Lenient::some).map(|value| with_version(name, value, versions));
        details.add_field(name, &Vec::from_iter(values).join(", "));
    }
    for relation in issue["relations"].items() {
        let [from, to] = ["issue_id", "issue_to_id"].map(|end| &relation[end]);
        let other = if *from == issue["id"] { to } else { from };
        details.links.push((format!("#{from} {} #{to}", relation["relation_type"].text()), format!("#{other}")));
    }
    details
}

/// A field that refers to a version holds its id, and only an administrator may ask which fields those are.
fn with_version(field: &str, value: String, versions: &Value) -> String {
    let is_about_versions =
        ["version", "release", "バージョン", "リリース"].iter().any(|word| field.to_lowercase().contains(word));
    match versions.items().iter().find(|version| is_about_versions && version["id"].some().as_ref() == Some(&value)) {
        Some(version) => format!("{value} (the project's version with this id is {})", version["name"].text()),
        None => value,
    }
}
