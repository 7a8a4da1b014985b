//! Finds the properties that hold a ticket's fields, and reads a row with them.

use atta_config::tracker::Properties;
use atta_text::english;
use serde_json::{Value, json};

use super::blocks::plain;
use super::wire::{CellValue, DataSource, Id, Named, Page, Property};
use crate::tracker::common::{number, same, unknown};
use crate::tracker::statuses::{Status, Statuses, normalize};
use crate::tracker::{Stage, States, Ticket};
use crate::{Error, Result};

const STATUS: &[&str] = &["Status", "State", "ステータス", "状態"];
const ASSIGNEE: &[&str] = &["Assignee", "Assign", "担当者", "担当"];
const LABELS: &[&str] = &["Labels", "Tags", "ラベル", "タグ"];
/// Parts of the names that a relation to a ticket's blockers has.
const BLOCKED_BY: &[&str] = &[
    "blockedby",
    "blockedon",
    "blocker",
    "dependson",
    "dependencies",
    "waitingon",
    "waitingfor",
    "prerequisite",
    "により保留",
    "ブロックされ",
    "ブロック元",
    "ブロッカー",
    "依存先",
    "前提",
    "先行",
];

impl Property {
    /// Returns the property's value on a page. It is found by id, which does not change when the property is renamed.
    pub fn on<'a>(&self, page: &'a Page) -> &'a CellValue {
        page.properties.values().find(|cell| cell.id == self.id).map_or(&CellValue::Other, |cell| &cell.value)
    }

    /// Returns the people or the related pages on a page.
    pub fn ids_on<'a>(&self, page: &'a Page) -> &'a [Id] {
        match self.on(page) {
            CellValue::People { people: ids } | CellValue::Relation { relation: ids, .. } => ids,
            CellValue::Title { .. } | CellValue::Select { .. } | CellValue::MultiSelect { .. } | CellValue::Other => {
                &[]
            }
        }
    }

    /// Returns the title, or the name of the chosen option, on a page.
    pub fn text_on(&self, page: &Page) -> String {
        match self.on(page) {
            CellValue::Title { title } => plain(title),
            CellValue::Select { chosen } => chosen.as_ref().map(|chosen| chosen.name.clone()).unwrap_or_default(),
            CellValue::People { .. }
            | CellValue::Relation { .. }
            | CellValue::MultiSelect { .. }
            | CellValue::Other => String::new(),
        }
    }

    /// Returns the names of the options that are chosen on a page.
    fn options_on(&self, page: &Page) -> Vec<String> {
        let chosen = match self.on(page) {
            CellValue::Select { chosen } => chosen.as_slice(),
            CellValue::MultiSelect { multi_select } => multi_select,
            CellValue::Title { .. } | CellValue::People { .. } | CellValue::Relation { .. } | CellValue::Other => &[],
        };
        chosen.iter().map(|option| option.name.clone()).collect()
    }

    /// Returns true if `other` is this relation, or its other side.
    fn is_side_of(&self, other: &Self) -> bool {
        let dual = self.relation.as_ref().and_then(|relation| relation.dual_property.as_ref());
        self.name == other.name || dual.is_some_and(|dual| dual.synced_property_name == other.name)
    }

    pub fn condition(&self, test: &str, value: impl Into<Value>) -> Value {
        json!({ "property": self.name, &self.kind: { test: value.into() } })
    }

    /// Returns the condition that the property has this value, and the JSON that sets the value.
    pub fn term(&self, text: &str) -> Result<(Value, Value)> {
        let unfit = || {
            Error::Refused(english!(
                "tracker.notion_bad_filter",
                kind = self.kind,
                name = format!("{:?}", self.name),
                text = format!("{text:?}")
            ))
        };
        let option = || {
            let names = || self.choices.options.iter().map(|option| option.name.as_str());
            names()
                .find(|name| same(name, text))
                .ok_or_else(|| unknown(&format!("{} option", self.name), text, names()))
        };
        let plainly = |value: Value| ("equals", value.clone(), value);
        let (test, value, written) = match self.kind.as_str() {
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
    /// The relations that point to this same data source, except for those between a ticket and its blockers.
    pub relations: Vec<Property>,
    pub parent: Option<Property>,
    pub blocked_by: Vec<Property>,
    /// If no to-do status is configured, a row without a status is one to do.
    pub empty_is_todo: bool,
    all: Vec<Property>,
}

impl Schema {
    pub fn new(source: &DataSource, names: &Properties, states: &States) -> Result<Self> {
        let all: Vec<_> = source.properties.values().cloned().collect();
        let mut relations = all.clone();
        relations.retain(|one| one.relation.as_ref().is_some_and(|relation| relation.data_source_id == source.id));
        let parent = names
            .parent
            .as_ref()
            .map(|_| choose(&relations, "parent", &names.parent, &["relation"], &[]))
            .transpose()?;
        let blocked_by: Vec<_> = match &names.blocked_by {
            Some(_) => vec![choose(&relations, "blockers", &names.blocked_by, &["relation"], &[])?],
            None => {
                let is_named = |one: &&Property| BLOCKED_BY.iter().any(|word| normalize(&one.name).contains(word));
                let is_family = |one: &Property| parent.as_ref().is_some_and(|parent| parent.is_side_of(one));
                relations.iter().filter(is_named).filter(|one| !is_family(one)).cloned().collect()
            }
        };
        relations.retain(|one| !blocked_by.iter().any(|blockers| blockers.is_side_of(one)));
        let status = choose(&all, "status", &names.status, &["status", "select"], STATUS)?;
        // The groups are always to do, in progress and complete, in this order, whatever their names are.
        let group =
            |option: &Named| status.choices.groups.iter().position(|group| group.option_ids.contains(&option.id));
        let mut options = status.choices.options.clone();
        options.sort_by_key(group);
        let read = |one: Named| Status { closed: group(&one) == Some(2), id: one.id, name: one.name };
        let optional = |role, name: &Option<String>, kinds, usual| match choose(&all, role, name, kinds, usual) {
            Err(error) if name.is_some() => Err(error),
            chosen => Ok(chosen),
        };
        Ok(Self {
            id: source.id.clone(),
            title: choose(&all, "title", &None, &["title"], &[])?,
            statuses: Statuses::new(options.into_iter().map(read).collect(), states),
            assignee: optional("assignee", &names.assignee, &["people"], ASSIGNEE)?,
            labels: optional("labels", &names.labels, &["multi_select", "select"], LABELS)?,
            parent,
            blocked_by,
            empty_is_todo: states.todo.is_empty(),
            status,
            relations,
            all,
        })
    }

    pub fn named(&self, name: &str) -> Result<&Property> {
        let found = self.all.iter().find(|one| same(&one.name, name));
        found.ok_or_else(|| unknown("property", name, self.all.iter().map(|one| one.name.as_str())))
    }

    /// Returns the condition that finds `TASK-2` or `#2` by the property that numbers the rows.
    pub fn numbered(&self, reference: &str) -> Option<Value> {
        let (property, numbering) = self.all.iter().find_map(|one| Some((one, one.unique_id.as_ref()?)))?;
        let prefixed = reference
            .rsplit_once('-')
            .filter(|(prefix, _)| numbering.prefix.as_ref().is_some_and(|own| same(own, prefix)));
        Some(property.condition("equals", number(prefixed.map_or(reference, |(_, digits)| digits))?))
    }

    /// Converts a row. The body is left empty, because it needs more requests.
    pub fn ticket(&self, page: &Page, parent: Option<&Property>) -> Ticket {
        let status = self.status.text_on(page);
        let stage = match status.as_str() {
            _ if page.is_removed() => Stage::Dropped,
            "" if self.empty_is_todo => Stage::Todo,
            _ => self.statuses.stage(&status),
        };
        let people = self.assignee.iter().flat_map(|assignee| assignee.ids_on(page));
        Ticket {
            id: page.id.clone(),
            url: page.url.clone(),
            title: self.title.text_on(page),
            body: String::new(),
            author: page.created_by.id.clone(),
            assignees: people.map(|person| person.id.clone()).collect(),
            labels: self.labels.iter().flat_map(|labels| labels.options_on(page)).collect(),
            status,
            stage,
            parent: parent.and_then(|parent| parent.ids_on(page).first()).map(|first| first.id.clone()),
            private: false,
            attachments: Vec::new(),
        }
    }
}

/// Chooses the configured property, else the one with a usual name, else the only one of the best type.
fn choose(all: &[Property], role: &str, name: &Option<String>, kinds: &[&str], usual: &[&str]) -> Result<Property> {
    let fit = || all.iter().filter(|one| kinds.contains(&one.kind.as_str()));
    if let Some(name) = name {
        let found = fit().find(|one| same(&one.name, name)).cloned();
        return found.ok_or_else(|| {
            unknown(&format!("property for the {role} called"), name, fit().map(|one| one.name.as_str()))
        });
    }
    let by_name = fit().filter(|one| usual.iter().any(|name| normalize(name) == normalize(&one.name))).collect();
    let by_kind = fit().filter(|one| one.kind == kinds[0]).collect();
    let only = [by_name, by_kind, fit().collect()].into_iter().find(|some: &Vec<_>| some.len() == 1);
    only.map(|some| some[0].clone()).ok_or_else(|| {
        let candidates: Vec<_> = fit().map(|one| one.name.as_str()).collect();
        Error::Refused(english!("tracker.notion_unclear_property", role, candidates = format!("{candidates:?}")))
    })
}
