//! Finds the properties that hold a ticket's fields, and reads a row with them.

use atta_config::tracker::Properties;
use atta_text::english;
use serde_json::{Value, json};

use super::blocks::plain;
use crate::json::Lenient;
use crate::tracker::common::{same, unknown};
use crate::tracker::statuses::{Status, Statuses, normalize};
use crate::tracker::{Stage, States, Ticket};
use crate::{Error, Result};

const STATUS: &[&str] = &["Status", "State", "ステータス", "状態"];
const ASSIGNEE: &[&str] = &["Assignee", "Assign", "担当者", "担当"];
const LABELS: &[&str] = &["Labels", "Tags", "ラベル", "タグ"];

/// A property as the schema describes it.
#[derive(Clone)]
pub struct Property(pub Value);

impl Property {
    pub fn name(&self) -> &str {
        self.0["name"].text()
    }

    pub fn kind(&self) -> &str {
        self.0["type"].text()
    }

    /// Returns the property's value on a page. It is found by id, which does not change when the property is renamed.
    pub fn on<'a>(&self, page: &'a Value) -> &'a Value {
        let mut values = page["properties"].as_object().into_iter().flat_map(|all| all.values());
        values.find(|value| value["id"] == self.0["id"]).unwrap_or(&Value::Null)
    }

    pub fn condition(&self, test: &str, value: impl Into<Value>) -> Value {
        json!({ "property": self.name(), self.kind(): { test: value.into() } })
    }

    /// Returns the condition that the property has this value, and the JSON that sets the value.
    pub fn term(&self, text: &str) -> Result<(Value, Value)> {
        let unfit = || {
            Error::Refused(english!(
                "tracker.notion_bad_filter",
                kind = self.kind(),
                name = format!("{:?}", self.name()),
                text = format!("{text:?}")
            ))
        };
        let option = || {
            let names = || self.0[self.kind()]["options"].items().iter().map(|option| option["name"].text());
            names()
                .find(|name| same(name, text))
                .ok_or_else(|| unknown(&format!("{} option", self.name()), text, names()))
        };
        let plainly = |value: Value| ("equals", value.clone(), value);
        let (test, value, written) = match self.kind() {
            "status" | "select" => ("equals", json!(option()?), json!({ "name": option()? })),
            "multi_select" => ("contains", json!(option()?), json!([{ "name": option()? }])),
            "people" | "relation" => {
                let id = super::api::id_in(text).ok_or_else(unfit)?;
                ("contains", json!(id), json!([{ "id": id }]))
            }
            "title" | "rich_text" => ("equals", json!(text), json!([{ "text": { "content": text } }])),
            "url" | "email" | "phone_number" => plainly(json!(text)),
            "checkbox" => plainly(json!(text.trim().to_lowercase().parse::<bool>().map_err(|_| unfit())?)),
            "number" => plainly(Value::Number(text.trim().parse().map_err(|_| unfit())?)),
            _ => return Err(unfit()),
        };
        Ok((self.condition(test, value), written))
    }
}

pub struct Schema {
    pub id: String,
    pub title: Property,
    pub status: Property,
    pub statuses: Statuses,
    /// An error here matters only if the filter needs the property.
    pub assignee: Result<Property>,
    pub labels: Result<Property>,
    /// The relations that point to this same data source.
    pub relations: Vec<Property>,
    pub parent: Option<Property>,
    /// If no to-do status is configured, a row without a status is one to do.
    pub empty_is_todo: bool,
    all: Vec<Property>,
}

impl Schema {
    pub fn new(source: &Value, names: &Properties, states: &States) -> Result<Self> {
        let all: Vec<_> =
            source["properties"].as_object().into_iter().flat_map(|all| all.values().cloned()).map(Property).collect();
        let mut relations = all.clone();
        relations.retain(|one| one.kind() == "relation" && one.0["relation"]["data_source_id"] == source["id"]);
        let status = choose(&all, "status", &names.status, &["status", "select"], STATUS)?;
        let settings = &status.0[status.kind()];
        // The groups are always to do, in progress and complete, in this order, whatever their names are.
        let group =
            |id: &Value| settings["groups"].items().iter().position(|group| group["option_ids"].items().contains(id));
        let mut options: Vec<_> = settings["options"].items().iter().collect();
        options.sort_by_key(|option| group(&option["id"]));
        let read = |one: &Value| {
            Ok(Status { id: one.need("id")?, name: one.need("name")?, closed: group(&one["id"]) == Some(2) })
        };
        let optional = |role, name: &Option<String>, kinds, usual| match choose(&all, role, name, kinds, usual) {
            Err(error) if name.is_some() => Err(error),
            chosen => Ok(chosen),
        };
        Ok(Self {
            id: source.need("id")?,
            title: choose(&all, "title", &None, &["title"], &[])?,
            statuses: Statuses::new(options.into_iter().map(read).collect::<Result<_>>()?, states),
            assignee: optional("assignee", &names.assignee, &["people"], ASSIGNEE)?,
            labels: optional("labels", &names.labels, &["multi_select", "select"], LABELS)?,
            parent: names
                .parent
                .as_ref()
                .map(|_| choose(&relations, "parent", &names.parent, &["relation"], &[]))
                .transpose()?,
            empty_is_todo: states.todo.is_empty(),
            status,
            relations,
            all,
        })
    }

    pub fn named(&self, name: &str) -> Result<&Property> {
        let found = self.all.iter().find(|one| same(one.name(), name));
        found.ok_or_else(|| unknown("property", name, self.all.iter().map(Property::name)))
    }

    /// Converts a row. The body is left empty, because it needs more requests.
    pub fn ticket(&self, page: &Value, parent: Option<&Property>) -> Result<Ticket> {
        let status = self.status.on(page)[self.status.kind()]["name"].text();
        let stage = match status {
            _ if ["in_trash", "archived", "is_archived"].iter().any(|flag| page[flag] == true) => Stage::Dropped,
            "" if self.empty_is_todo => Stage::Todo,
            _ => self.statuses.stage(status),
        };
        let people = self.assignee.iter().flat_map(|assignee| assignee.on(page)["people"].items());
        Ok(Ticket {
            id: page.need("id")?,
            url: page["url"].text().into(),
            title: plain(&self.title.on(page)["title"]),
            body: String::new(),
            author: page["created_by"]["id"].text().into(),
            assignees: people.filter_map(|person| person["id"].some()).collect(),
            status: status.into(),
            stage,
            parent: parent.and_then(|parent| parent.on(page)["relation"][0]["id"].some()),
            private: false,
            attachments: Vec::new(),
        })
    }
}

/// Chooses the configured property, else the one with a usual name, else the only one of the best type.
fn choose(all: &[Property], role: &str, name: &Option<String>, kinds: &[&str], usual: &[&str]) -> Result<Property> {
    let fit = || all.iter().filter(|one| kinds.contains(&one.kind()));
    if let Some(name) = name {
        let found = fit().find(|one| same(one.name(), name)).cloned();
        return found
            .ok_or_else(|| unknown(&format!("property for the {role} called"), name, fit().map(Property::name)));
    }
    let by_name = fit().filter(|one| usual.iter().any(|name| normalize(name) == normalize(one.name()))).collect();
    let by_kind = fit().filter(|one| one.kind() == kinds[0]).collect();
    let only = [by_name, by_kind, fit().collect()].into_iter().find(|some: &Vec<_>| some.len() == 1);
    only.map(|some| some[0].clone()).ok_or_else(|| {
        let candidates: Vec<_> = fit().map(Property::name).collect();
        Error::Refused(english!("tracker.notion_unclear_property", role, candidates = format!("{candidates:?}")))
    })
}
