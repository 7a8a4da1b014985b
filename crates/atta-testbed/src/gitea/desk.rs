use serde_json::{Value, json};

use super::Gitea;
use crate::desk::{forge_status, with_task};
use crate::{Desk, Hosting, LABEL, Said, Topic, items, text};

impl Gitea {
    fn issue(&self, id: &str) -> Value {
        self.repo("owner", "GET", &format!("/issues/{id}"), Value::Null)
    }

    fn change(&self, id: &str, fields: Value) {
        self.repo("owner", "PATCH", &format!("/issues/{id}"), fields);
    }

    fn label_id(&self, name: &str) -> Value {
        let known = self.pages("/labels?limit=50").into_iter().find(|label| label["name"] == name);
        let new = json!({ "name": name, "color": "#ededed" });
        known.unwrap_or_else(|| self.repo("owner", "POST", "/labels", new))["id"].take()
    }

    fn add_label(&self, id: &str, name: &str) {
        self.repo("owner", "POST", &format!("/issues/{id}/labels"), json!({ "labels": [self.label_id(name)] }));
    }
}

impl Desk for Gitea {
    fn tracker(&self) -> &'static str {
        self.kind()
    }

    fn file_ticket(&self, user: &str, title: &str, body: &str, matching: bool, parent: Option<&str>) -> String {
        let number = self.file_issue(user, title, body);
        if let Some(parent) = parent {
            self.edit_ticket(parent, &with_task(&text(&self.issue(parent)["body"]), number));
        }
        if matching {
            self.add_label(&number.to_string(), LABEL);
        }
        number.to_string()
    }

    fn edit_ticket(&self, id: &str, body: &str) {
        self.change(id, json!({ "body": body }));
    }

    fn set_ticket_status(&self, id: &str, status: &str) {
        self.change(id, json!({ "state": if status == "closed" { status } else { "open" } }));
        for label in items(&self.issue(id)["labels"]).iter().filter(|label| text(&label["name"]).starts_with("atta:")) {
            self.repo("owner", "DELETE", &format!("/issues/{id}/labels/{}", label["id"]), Value::Null);
        }
        if !matches!(status, "open" | "closed") {
            self.add_label(id, status);
        }
    }

    fn close_ticket(&self, id: &str, completed: bool) {
        if !completed {
            self.add_label(id, "wontfix");
        }
        self.change(id, json!({ "state": "closed" }));
    }

    fn block(&self, id: &str, by: &str) {
        let name = self.full_name();
        let (owner, repo) = name.split_once('/').unwrap();
        let blocker = json!({ "owner": owner, "repo": repo, "index": by.parse::<u64>().unwrap() });
        self.repo("owner", "POST", &format!("/issues/{id}/dependencies"), blocker);
    }

    fn assign(&self, id: &str, user: &str) {
        self.change(id, json!({ "assignees": [user] }));
    }

    fn say(&self, user: &str, id: &str, text: &str) {
        self.comment(user, Topic::Issue(id.parse().unwrap()), text);
    }

    fn ticket_status(&self, id: &str) -> String {
        let issue = self.issue(id);
        let labels: Vec<_> = items(&issue["labels"]).iter().map(|label| text(&label["name"])).collect();
        forge_status(issue["state"] == "open", &labels)
    }

    fn ticket_notes(&self, id: &str) -> Vec<Said> {
        self.comments(Topic::Issue(id.parse().unwrap()))
    }

    fn ticket_url(&self, id: &str) -> String {
        self.issue_url(id.parse().unwrap())
    }
}
