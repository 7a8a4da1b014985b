//! A mock server for the parts of Notion that atta uses.

mod routes;
mod workspace;

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::json;

pub use self::workspace::Token as NotionToken;
use self::workspace::{Workspace, joined, rich, user_id};
use crate::background::Background;
use crate::{Answer, Asked, Desk, Fault, LABEL, Said, USERS, text};

/// It has one database. Its properties are a status, Name, Tags, Priority, Assignee, ID and dual relations to itself:
/// "Parent item" with "Sub-item", "Blocked by" with "Blocking", and "Duplicate of" with "Duplicates".
/// `atta` is the integration, and `stranger` a guest.
pub struct Notion {
    space: Arc<Mutex<Workspace>>,
    status: &'static str,
    statuses: [&'static str; 5],
    _background: Background,
}

impl Notion {
    pub const TOKEN: &str = workspace::TOKEN;
    pub const DATABASE: &str = workspace::DATABASE;
    pub const DATA_SOURCE: &str = workspace::DATA_SOURCE;

    pub fn start() -> Self {
        Self::with("Status", "status", ["Not started", "In progress", "In review", "Done", "Cancelled"])
    }

    /// Here the status is a select property, with Japanese names.
    pub fn with_select() -> Self {
        Self::with("ステータス", "select", ["未着手", "進行中", "レビュー中", "完了", "中止"])
    }

    fn with(status: &'static str, kind: &str, statuses: [&'static str; 5]) -> Self {
        let (background, space) = (Background::new(), Arc::new(Mutex::new(Workspace::new(status, kind, statuses))));
        let served = space.clone();
        let url = background.serve(move |asked| routes::answer(&mut served.lock().unwrap(), asked));
        space.lock().unwrap().url = url;
        Self { space, status, statuses, _background: background }
    }

    fn space(&self) -> MutexGuard<'_, Workspace> {
        self.space.lock().unwrap()
    }

    pub fn api_url(&self) -> String {
        format!("{}/v1", self.space().url)
    }

    pub fn exchanges(&self) -> Vec<(Asked, Answer)> {
        self.space().exchanges.clone()
    }

    /// `SecondaryLimit` gives status 529 here.
    pub fn fail_next(&self, fault: Fault) {
        self.space().faults.push_back(fault);
    }

    pub fn set_page_size(&self, most: usize) {
        self.space().page_size = Some(most);
    }

    /// Sets the number of rows at which a query stops. The real limit is 10,000.
    pub fn set_most_rows(&self, most: usize) {
        self.space().most_rows = Some(most);
    }

    /// The values are the names of options, or ids.
    pub fn set_property(&self, id: &str, property: &str, values: &[&str]) {
        self.space().set(id, property, values.iter().map(|value| value.to_string()).collect());
    }

    /// Adds a block under a page or a block, and gives its id.
    pub fn add_block(&self, parent: &str, kind: &str, text: &str) -> String {
        self.space().add_block(parent, kind, json!({ "rich_text": rich(text) }))
    }

    pub fn add_image(&self, parent: &str, name: &str, bytes: &[u8]) {
        let mut space = self.space();
        let id = space.next_id();
        let url = format!("{}/storage/{id}/{name}?signature=fleeting", space.url);
        space.files.insert(id, bytes.into());
        space.add_block(parent, "image", json!({ "type": "file", "file": { "url": url } }));
    }

    pub fn set_token(&self, token: NotionToken) {
        self.space().token = token;
    }

    /// Another worker's request for the same page arrives just before the next one.
    pub fn double_next_page(&self) {
        self.space().doubles_next_page = true;
    }

    pub fn trash(&self, id: &str) {
        self.space().row_mut(id).trashed = true;
    }
}

/// Each paragraph becomes a block.
fn set_body(space: &mut Workspace, id: &str, body: &str) {
    space.blocks.remove(id);
    for paragraph in body.split_terminator("\n\n") {
        space.add_block(id, "paragraph", json!({ "rich_text": rich(paragraph) }));
    }
}

impl Desk for Notion {
    fn tracker(&self) -> &'static str {
        "notion"
    }

    fn file_ticket(&self, user: &str, title: &str, body: &str, matching: bool, parent: Option<&str>) -> String {
        let mut space = self.space();
        let (id, tag) = (space.add_row(user), matching.then_some(LABEL));
        for (property, value) in
            [("Name", Some(title)), (self.status, Some(self.statuses[0])), ("Tags", tag), ("Parent item", parent)]
        {
            space.set(&id, property, value.into_iter().map(String::from).collect());
        }
        set_body(&mut space, &id, body);
        id
    }

    fn edit_ticket(&self, id: &str, body: &str) {
        set_body(&mut self.space(), id, body);
    }

    fn set_ticket_status(&self, id: &str, status: &str) {
        self.set_property(id, self.status, &[status]);
    }

    fn close_ticket(&self, id: &str, completed: bool) {
        self.set_ticket_status(id, self.statuses[if completed { 3 } else { 4 }]);
    }

    fn block(&self, id: &str, by: &str) {
        self.set_property(id, "Blocked by", &[by]);
    }

    fn assign(&self, id: &str, user: &str) {
        self.set_property(id, "Assignee", &[&user_id(user)]);
    }

    fn say(&self, user: &str, id: &str, text: &str) {
        self.space().add_comment(user, id, text);
    }

    fn ticket_status(&self, id: &str) -> String {
        self.space().row_mut(id).get(self.status).concat()
    }

    fn ticket_notes(&self, id: &str) -> Vec<Said> {
        let name = |id: String| USERS.iter().find(|(name, _)| user_id(name) == id).unwrap().0.into();
        let space = self.space();
        let comments = space.comments.iter().filter(|comment| comment["parent"]["page_id"] == id);
        comments
            .map(|one| Said { author: name(text(&one["created_by"]["id"])), body: joined(&one["rich_text"]) })
            .collect()
    }

    fn ticket_url(&self, id: &str) -> String {
        let space = self.space();
        text(&space.page(space.row(id).unwrap())["url"])
    }

    /// The API lists only comments that are not resolved.
    fn resolve_notes(&self, id: &str) {
        self.space().comments.retain(|comment| comment["parent"]["page_id"] != id);
    }

    fn account(&self, user: &str) -> String {
        user_id(user)
    }
}
