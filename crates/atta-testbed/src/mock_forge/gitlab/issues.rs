//! Issues and labels.

use serde_json::{Value, json};

use super::quick_actions::without_quick_actions;
use super::shapes;
use crate::mock_forge::replies::{page, refusal};
use crate::mock_forge::world::{Item, World, permission};
use crate::{Answer, Asked, Topic, USERS, items, text};

pub fn route(world: &mut World, asked: &Asked, user: &str, path: &[&str]) -> Option<Answer> {
    let sent = asked.json();
    let (status, topic) = match (asked.method.as_str(), path) {
        ("GET", ["issues"]) => {
            let [state, words] = ["state", "search"].map(|name| asked.parameter(name).unwrap_or_default());
            let wanted = |item: &&Item| (item.open || state != "opened") && item.mentions(&words);
            return Some(page(
                world,
                asked,
                world.items.iter().rev().filter(wanted).map(|item| shapes::issue(world, item)),
            ));
        }
        ("GET", ["issues", number, "links"]) => {
            let own = world.issue(number)?;
            let link = |other: &Item| {
                let blocks =
                    |one: &Item, other: &Item| other.filing.blocked_by.contains(&one.topic.number().to_string());
                let kind = if blocks(other, own) { "is_blocked_by" } else { blocks(own, other).then_some("blocks")? };
                let mut issue = shapes::issue(world, other);
                issue["link_type"] = json!(kind);
                Some(issue)
            };
            return Some(Answer::json(200, world.items.iter().filter_map(link).collect()));
        }
        ("GET", ["labels"]) => {
            return Some(page(world, asked, world.labels.iter().map(|name| json!({ "name": name }))));
        }
        ("POST", ["labels"]) => {
            let new = world.define_label(&text(&sent["name"]));
            return Some(if new { Answer::json(201, sent) } else { refusal(409, "Label already exists") });
        }
        ("POST", ["issues"]) if sent["title"] == "" => return Some(refusal(400, "title can't be blank")),
        ("POST", ["issues"]) => (201, world.add_item(Topic::Issue, user, &text(&sent["title"]), "").topic),
        ("PUT", ["issues", number]) => (200, world.issue(number)?.topic),
        _ => return None,
    };
    if sent["description"].is_string() {
        world.touch(topic).body = without_quick_actions(world, &sent["description"]);
    }
    // GitLab skips what the user may not set, without an error.
    if permission(user) != Some("read") {
        let names = |field| text(&sent[field]).split_terminator(',').map(String::from).collect::<Vec<_>>();
        [names("labels"), names("add_labels")].concat().iter().for_each(|name| world.add_label(topic, name));
        let (issue, named) = (world.touch(topic), |id: &Value| Some(USERS.get(id.as_u64()? as usize)?.0.to_owned()));
        issue.filing.labels.retain(|name| !names("remove_labels").contains(name));
        issue.filing.assignees.extend(items(&sent["assignee_ids"]).iter().filter_map(named));
        issue.open = sent["state_event"].as_str().map_or(issue.open, |event| event == "reopen");
    }
    Some(Answer::json(status, shapes::issue(world, world.issue(&topic.number().to_string())?)))
}
