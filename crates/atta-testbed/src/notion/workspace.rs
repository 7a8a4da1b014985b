//! The mock server's data: one data source, its rows, their blocks and their comments.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use crate::{Answer, Asked, Fault, LABEL, items, text};

pub const TOKEN: &str = "notion-token-for-tests";
pub const DATABASE: &str = "dddddddd-0000-4000-8000-000000000001";
pub const DATA_SOURCE: &str = "dddddddd-0000-4000-8000-000000000002";
const WHEN: &str = "2026-01-01T00:00:00.000Z";
const DUAL: [(&str, &str); 3] =
    [("Parent item", "Sub-item"), ("Blocked by", "Blocking"), ("Duplicate of", "Duplicates")];

/// What atta's token may do.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Token {
    #[default]
    AllCapabilities,
    WithoutUsers,
    WithoutComments,
    ReadOnly,
    /// This is `owner`'s personal access token, which cannot list users.
    Personal,
}

pub struct Row {
    pub id: String,
    pub author: String,
    pub trashed: bool,
    /// Each property has names, ids or one text.
    pub values: HashMap<String, Vec<String>>,
}

#[derive(Default)]
pub struct Workspace {
    pub url: String,
    pub properties: Vec<Value>,
    pub rows: Vec<Row>,
    /// The key is the parent's id.
    pub blocks: HashMap<String, Vec<Value>>,
    pub comments: Vec<Value>,
    pub files: HashMap<String, Vec<u8>>,
    pub page_size: Option<usize>,
    pub most_rows: Option<usize>,
    pub token: Token,
    /// The next request that creates a page is carried out twice.
    pub doubles_next_page: bool,
    pub faults: VecDeque<Fault>,
    pub exchanges: Vec<(Asked, Answer)>,
    ids: u64,
}

pub fn user_id(name: &str) -> String {
    format!("00000000-0000-4000-8000-{:012x}", crate::USERS.iter().position(|(user, _)| *user == name).unwrap() + 0xa0)
}

pub fn rich(content: &str) -> Value {
    json!([{ "type": "text", "text": { "content": content }, "plain_text": content, "href": null }])
}

pub fn joined(rich_text: &Value) -> String {
    items(rich_text).iter().map(|piece| text(&piece["text"]["content"])).collect()
}

pub fn partner(name: &str) -> Option<&'static str> {
    DUAL.iter()
        .flat_map(|(one, other)| [(one, other), (other, one)])
        .find(|(one, _)| **one == name)
        .map(|(_, other)| *other)
}

impl Row {
    pub fn get(&self, property: &str) -> &[String] {
        self.values.get(property).map_or(&[], Vec::as_slice)
    }
}

impl Workspace {
    /// The statuses are those of to do, in progress, in review, done and dropped.
    pub fn new(status: &str, kind: &str, statuses: [&str; 5]) -> Self {
        let option = |name: &&str| json!({ "id": name, "name": name });
        let options = |names: &[&str]| json!({ "options": names.iter().map(option).collect::<Value>() });
        let mut settings = options(&statuses);
        if kind == "status" {
            let groups = [("To-do", &statuses[..1]), ("In progress", &statuses[1..3]), ("Complete", &statuses[3..])];
            settings["groups"] = groups.iter().map(|(name, ids)| json!({ "name": name, "option_ids": ids })).collect();
        }
        let mut all = vec![
            (status, kind, settings),
            ("Name", "title", json!({})),
            ("Tags", "multi_select", options(&[LABEL, "bug"])),
            ("Priority", "select", options(&["High", "Low"])),
            ("Assignee", "people", json!({})),
            ("ID", "unique_id", json!({ "prefix": "TASK" })),
        ];
        all.extend(DUAL.iter().flat_map(|(one, other)| [*one, *other]).map(|name| {
            let dual = json!({ "synced_property_name": partner(name) });
            (name, "relation", json!({ "data_source_id": DATA_SOURCE, "type": "dual_property", "dual_property": dual }))
        }));
        let property = |(place, (name, kind, settings)): (usize, (&str, &str, Value))| {
            let id = format!("p{place}%3D");
            json!({ "id": id, "name": name, "type": kind, kind: settings })
        };
        Self { properties: all.into_iter().enumerate().map(property).collect(), ..Self::default() }
    }

    pub fn next_id(&mut self) -> String {
        self.ids += 1;
        format!("3839ce7b-60a4-4000-8000-{:012x}", self.ids)
    }

    pub fn row(&self, id: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.id.replace('-', "") == id.replace('-', ""))
    }

    pub fn row_mut(&mut self, id: &str) -> &mut Row {
        self.rows.iter_mut().find(|row| row.id == id).unwrap_or_else(|| panic!("there is no page {id}"))
    }

    pub fn add_row(&mut self, author: &str) -> String {
        let id = self.next_id();
        self.rows.push(Row { id: id.clone(), author: user_id(author), trashed: false, values: HashMap::new() });
        self.set(&id, "ID", vec![self.rows.len().to_string()]);
        id
    }

    /// The other side of a relation is updated too.
    pub fn set(&mut self, id: &str, property: &str, values: Vec<String>) {
        if let Some(other) = partner(property) {
            for row in &mut self.rows {
                let linked = row.values.entry(other.into()).or_default();
                linked.retain(|one| one != id);
                linked.extend(values.contains(&row.id).then(|| id.into()));
            }
        }
        self.row_mut(id).values.insert(property.into(), values);
    }

    pub fn add_block(&mut self, parent: &str, kind: &str, mut content: Value) -> String {
        if content["rich_text"].is_array() {
            content["rich_text"] = rich(&joined(&content["rich_text"]));
        }
        let id = self.next_id();
        self.blocks
            .entry(parent.into())
            .or_default()
            .push(json!({ "object": "block", "id": id, "type": kind, kind: content }));
        id
    }

    pub fn add_comment(&mut self, author: &str, page: &str, content: &str) -> Value {
        let comment = json!({
            "object": "comment", "id": self.next_id(), "parent": { "type": "page_id", "page_id": page },
            "created_time": jiff::Timestamp::now().strftime("%FT%H:%M:00.000Z").to_string(),
            "created_by": { "object": "user", "id": user_id(author) }, "rich_text": rich(content),
        });
        self.comments.push(comment.clone());
        comment
    }

    pub fn block(&self, block: &Value) -> Value {
        let (mut block, id) = (block.clone(), text(&block["id"]));
        block["has_children"] =
            json!(self.blocks.contains_key(&id) || matches!(&*text(&block["type"]), "unsupported" | "synced_block"));
        block
    }

    pub fn page(&self, row: &Row) -> Value {
        let value = |property: &Value| {
            let (name, kind) = (text(&property["name"]), text(&property["type"]));
            let all = row.get(&name);
            let each = |field: &'static str| all.iter().take(25).map(move |one| json!({ field: one }));
            let content = match kind.as_str() {
                "title" => rich(&all.concat()),
                "status" | "select" => json!(each("name").next()),
                "unique_id" => json!({ "prefix": "TASK", "number": all.concat().parse::<u64>().unwrap() }),
                "multi_select" => each("name").collect(),
                _ => each("id").collect(),
            };
            let mut value = json!({ "id": property["id"], "type": kind, &kind: content });
            if kind == "relation" {
                value["has_more"] = json!(all.len() > 25);
            }
            (name, value)
        };
        json!({
            "object": "page", "id": row.id, "created_time": WHEN, "created_by": { "object": "user", "id": row.author },
            "parent": {
                "type": "data_source_id", "data_source_id": DATA_SOURCE, "database_id": DATABASE,
            },
            "in_trash": row.trashed, "properties": self.properties.iter().map(value).collect::<Value>(),
            "url": format!("https://www.notion.so/Ticket-{}", row.id.replace('-', "")),
        })
    }
}
