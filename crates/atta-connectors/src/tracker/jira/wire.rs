//! Jira's replies, in version 2 of its API. A field that a project does not use is null or absent.

use serde::Deserialize;
use serde_json::Value;

use crate::json::{Lenient, nullable};
use crate::tracker::Details;

/// Cloud knows a user by `account_id`, and Data Center by `name`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub account_id: Option<String>,
    name: Option<String>,
    #[serde(default)]
    pub display_name: String,
    pub account_type: Option<String>,
}

impl User {
    pub fn id(&self) -> String {
        self.account_id.clone().or(self.name.clone()).unwrap_or_default()
    }
}

#[derive(Deserialize)]
pub struct Named {
    pub name: String,
}

#[derive(Deserialize)]
pub struct Keyed {
    pub key: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub id: String,
    pub name: String,
    /// Its key is `new`, `indeterminate` or `done`.
    pub status_category: Keyed,
}

#[derive(Deserialize)]
pub struct IssueType {
    pub id: String,
    pub name: String,
    pub subtask: bool,
    pub statuses: Vec<Status>,
}

#[derive(Deserialize)]
pub struct Issue {
    pub key: String,
    pub fields: Fields,
}

#[derive(Deserialize)]
pub struct Fields {
    pub summary: String,
    pub description: Option<String>,
    pub status: Status,
    pub resolution: Option<Named>,
    pub creator: Option<User>,
    pub reporter: Option<User>,
    pub assignee: Option<User>,
    #[serde(default, deserialize_with = "nullable")]
    pub labels: Vec<String>,
    pub parent: Option<Keyed>,
    #[serde(default, deserialize_with = "nullable")]
    pub subtasks: Vec<Keyed>,
    pub security: Option<Value>,
    #[serde(default)]
    pub issuetype: Value,
    #[serde(default, deserialize_with = "nullable")]
    pub attachment: Vec<File>,
    #[serde(default, deserialize_with = "nullable")]
    pub issuelinks: Vec<Link>,
}

#[derive(Deserialize)]
pub struct File {
    /// This is a text in an issue, and a number elsewhere.
    pub id: Value,
    pub filename: String,
    pub size: u64,
}

/// A link has the other issue at one of its two ends.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    #[serde(rename = "type")]
    kind: LinkType,
    inward_issue: Option<Keyed>,
    outward_issue: Option<Keyed>,
}

#[derive(Deserialize)]
struct LinkType {
    name: String,
    inward: String,
    outward: String,
}

impl Link {
    /// Returns the words for the link as this issue shows it, and the other issue's key.
    pub fn seen(&self) -> Option<(String, String)> {
        let inward = self.inward_issue.as_ref().map(|other| (self.kind.inward.clone(), other.key.clone()));
        inward.or_else(|| Some((self.kind.outward.clone(), self.outward_issue.as_ref()?.key.clone())))
    }

    pub fn blocker(&self) -> Option<String> {
        let (words, key) = self.seen()?;
        let is_blocked = self.inward_issue.is_some() && self.kind.name.eq_ignore_ascii_case("blocks");
        (is_blocked || ["is blocked by", "depends on"].contains(&words.to_lowercase().as_str())).then_some(key)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comment {
    pub id: String,
    pub author: Option<User>,
    #[serde(default)]
    pub body: String,
    visibility: Option<Value>,
    jsd_public: Option<bool>,
}

impl Comment {
    pub fn is_private(&self) -> bool {
        self.visibility.is_some() || self.jsd_public == Some(false)
    }
}

#[derive(Deserialize)]
pub struct Transition {
    pub id: String,
    pub to: Named,
}

const STANDARD_FIELDS: [&str; 8] =
    ["issuetype", "priority", "components", "versions", "fixVersions", "environment", "duedate", "resolution"];
/// Jira keeps its own records in these custom fields.
const INTERNAL_FIELDS: [&str; 4] = ["Rank", "ランク", "Development", "開発"];

/// `issue` was read with the names of its fields.
pub fn details(issue: &Value) -> Details {
    let mut details = Details::default();
    let all = issue["fields"].as_object().into_iter().flatten();
    let custom = all.map(|(id, _)| id.as_str()).filter(|id| id.starts_with("customfield_"));
    for id in STANDARD_FIELDS.into_iter().chain(custom) {
        let name = issue["names"][id].as_str().unwrap_or(id);
        if !INTERNAL_FIELDS.contains(&name) {
            details.add_field(name, &text(&issue["fields"][id]));
        }
    }
    details
}

/// Apps add fields of any shape, so a value is read by its shape.
fn text(value: &Value) -> String {
    let join = |parts: Vec<String>, gap| Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(gap);
    match value {
        Value::Array(items) => join(items.iter().map(text).collect(), ", "),
        Value::Object(fields) if fields.contains_key("displayName") => String::new(),
        Value::Object(_) => join(["name", "value", "child"].map(|key| text(&value[key])).into(), " / "),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => value.some().unwrap_or_default(),
    }
}
