//! Issues as tickets, for both GitHub and GitLab.

use super::MockForge;
use super::world::{Dialect, Item, World};
use crate::desk::{forge_status, with_task};
use crate::{Desk, Hosting, LABEL, Said, Topic};

impl Item {
    pub fn mentions(&self, words: &str) -> bool {
        let text = format!("{} {}", self.title, self.body).to_lowercase();
        matches!(self.topic, Topic::Issue(_)) && words.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }
}

impl World {
    pub fn issue(&self, number: &str) -> Option<&Item> {
        let topic = Topic::Issue(number.parse().ok()?);
        self.items.iter().find(|item| item.topic == topic)
    }

    pub fn parent_of(&self, number: u64) -> Option<u64> {
        Some(self.items.iter().find(|item| item.filing.children.contains(&number))?.topic.number())
    }

    /// Returns false if the label is defined already.
    pub fn define_label(&mut self, name: &str) -> bool {
        let new = !self.labels.iter().any(|known| known.eq_ignore_ascii_case(name));
        self.labels.extend(new.then(|| name.into()));
        new
    }

    pub fn add_label(&mut self, topic: Topic, name: &str) {
        self.define_label(name);
        let labels = &mut self.touch(topic).filing.labels;
        labels.retain(|known| known != name);
        labels.push(name.into());
    }
}

impl MockForge {
    /// Adds a screenshot to an issue of a private repository on GitHub. Only a browser's session opens its address.
    pub fn upload_image(&self, id: &str, bytes: &[u8]) {
        let mut world = self.world();
        let (asset, url) = (format!("0bec7adc-52c5-432f-bca7-{:012x}", world.next_id()), world.url.clone());
        let issue = world.touch(topic(id));
        issue.body += &format!("\n<img alt=\"Image\" src=\"{url}/user-attachments/assets/{asset}\" />");
        issue.filing.images.push((asset, bytes.into()));
    }
}

fn topic(id: &str) -> Topic {
    Topic::Issue(id.parse().unwrap())
}

impl Desk for MockForge {
    fn tracker(&self) -> &'static str {
        self.kind()
    }

    fn file_ticket(&self, user: &str, title: &str, body: &str, matching: bool, parent: Option<&str>) -> String {
        let mut world = self.world();
        let (filed, dialect) = (world.add_item(Topic::Issue, user, title, body).topic, world.dialect);
        match parent.map(|parent| world.touch(topic(parent))) {
            Some(parent) if dialect == Dialect::Github => parent.filing.children.push(filed.number()),
            Some(parent) => parent.body = with_task(&parent.body, filed.number()),
            None => {}
        }
        if matching {
            world.add_label(filed, LABEL);
        }
        filed.number().to_string()
    }

    fn edit_ticket(&self, id: &str, body: &str) {
        self.world().touch(topic(id)).body = body.into();
    }

    fn set_ticket_status(&self, id: &str, status: &str) {
        let mut world = self.world();
        let issue = world.touch(topic(id));
        issue.open = status != "closed";
        issue.filing.labels.retain(|name| !name.starts_with("atta:"));
        if !matches!(status, "open" | "closed") {
            world.add_label(topic(id), status);
        }
    }

    fn close_ticket(&self, id: &str, completed: bool) {
        let mut world = self.world();
        let issue = world.touch(topic(id));
        (issue.open, issue.filing.unwanted) = (false, !completed);
        if !completed && world.dialect == Dialect::Gitlab {
            world.add_label(topic(id), "wontfix");
        }
    }

    fn block(&self, id: &str, by: &str) {
        self.world().touch(topic(id)).filing.blocked_by.push(by.into());
    }

    fn assign(&self, id: &str, user: &str) {
        self.world().touch(topic(id)).filing.assignees = vec![user.into()];
    }

    fn say(&self, user: &str, id: &str, text: &str) {
        self.comment(user, topic(id), text);
    }

    fn ticket_status(&self, id: &str) -> String {
        self.world().issue(id).map(|issue| forge_status(issue.open, &issue.filing.labels)).unwrap()
    }

    fn ticket_notes(&self, id: &str) -> Vec<Said> {
        self.comments(topic(id))
    }

    fn ticket_url(&self, id: &str) -> String {
        self.issue_url(topic(id).number())
    }
}
