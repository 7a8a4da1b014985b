//! Issues, labels and sub-issues.

use serde_json::{Value, json};

use super::shapes::{self, invalid};
use crate::mock_forge::replies::{page, refusal};
use crate::mock_forge::world::{Item, World, permission};
use crate::{Answer, Asked, Topic, items, text};

pub fn route(world: &mut World, asked: &Asked, user: &str, path: &[&str]) -> Option<Answer> {
    let (sent, pushes) = (asked.json(), permission(user) != Some("read"));
    let labels = |issue: &Item| Answer::json(200, issue.filing.labels.iter().map(|name| shapes::label(name)).collect());
    Some(match (asked.method.as_str(), path) {
        ("GET", ["issues"]) => {
            let [state, labels, assignee] = ["state", "labels", "assignee"].map(|name| asked.parameter(name));
            let has = |all: &[String], name: &str| all.iter().any(|one| one.eq_ignore_ascii_case(name));
            let wanted = |item: &&Item| {
                state.as_ref().map_or(item.open, |state| state == "all" || item.open == (state == "open"))
                    && labels.iter().flat_map(|names| names.split(',')).all(|name| has(&item.filing.labels, name))
                    && assignee.iter().all(|name| has(&item.filing.assignees, name))
            };
            page(world, asked, world.items.iter().rev().filter(wanted).map(|item| shapes::issue(world, item)))
        }
        ("GET", ["issues", number]) if asked.header("accept") == "application/vnd.github.full+json" => {
            let item = world.issue(number)?;
            let image =
                |(asset, _): &(String, _)| format!("<img src=\"{}/signed/7-{asset}.png?jwt=a.b&amp;v=4\">", world.url);
            let mut issue = shapes::issue(world, item);
            issue["body_html"] = json!(item.filing.images.iter().map(image).collect::<String>());
            Answer::json(200, issue)
        }
        ("GET", ["labels"]) => page(world, asked, world.labels.iter().map(|name| shapes::label(name))),
        ("GET", ["issues", number, "sub_issues"]) => {
            let children =
                world.issue(number)?.filing.children.iter().filter_map(|child| world.issue(&child.to_string()));
            page(world, asked, children.map(|child| shapes::issue(world, child)))
        }
        ("GET", ["issues", number, "dependencies", "blocked_by"]) => {
            let blockers = world.issue(number)?.filing.blocked_by.iter().filter_map(|other| world.issue(other));
            page(world, asked, blockers.map(|blocker| shapes::issue(world, blocker)))
        }
        ("POST", ["issues"]) if text(&sent["body"]).chars().count() > 65_536 => invalid("Body is too long"),
        ("POST", ["issues"]) if sent["title"] == "" => invalid("title can't be blank"),
        ("POST", ["issues"]) => {
            let issue = world.add_item(Topic::Issue, user, &text(&sent["title"]), &text(&sent["body"]));
            let topic = issue.topic;
            // GitHub drops these fields for a user without push access.
            if pushes {
                issue.filing.assignees = items(&sent["assignees"]).iter().map(text).collect();
                items(&sent["labels"]).iter().for_each(|name| world.add_label(topic, &text(name)));
            }
            Answer::json(201, shapes::issue(world, world.items.last()?))
        }
        (_, ["labels"] | ["issues", _, "labels" | "sub_issues", ..]) | ("PATCH", ["issues", _]) if !pushes => {
            refusal(403, "Must have push access")
        }
        ("POST", ["labels"]) => match world.define_label(&text(&sent["name"])) {
            true => Answer::json(201, shapes::label(&text(&sent["name"]))),
            false => invalid("already_exists"),
        },
        ("PATCH", ["issues", number]) => {
            let issue = world.touch(world.issue(number)?.topic);
            issue.open = sent["state"].as_str().map_or(issue.open, |state| state == "open");
            issue.filing.unwanted = sent["state_reason"] == "not_planned";
            Answer::json(200, shapes::issue(world, world.issue(number)?))
        }
        ("POST", ["issues", number, "labels"]) => {
            let topic = world.issue(number)?.topic;
            items(&sent["labels"]).iter().for_each(|name| world.add_label(topic, &text(name)));
            labels(world.issue(number)?)
        }
        ("DELETE", ["issues", number, "labels", name]) => {
            let issue = world.touch(world.issue(number)?.topic);
            issue.filing.labels.remove(issue.filing.labels.iter().position(|label| label == name)?);
            labels(issue)
        }
        ("POST", ["issues", number, "sub_issues"]) => {
            let child = world
                .items
                .iter()
                .find(|item| shapes::issue(world, item)["id"] == sent["sub_issue_id"])?
                .topic
                .number();
            if world.parent_of(child).is_some() {
                return Some(invalid("Sub issue may only have one parent"));
            }
            world.touch(world.issue(number)?.topic).filing.children.push(child);
            Answer::json(201, shapes::issue(world, world.issue(number)?))
        }
        _ => return None,
    })
}

/// Serves an upload by the signed address that an issue's HTML has.
pub fn signed_image(world: &World, asked: &Asked, name: &str) -> Option<Answer> {
    let (_, bytes) = world.items.iter().flat_map(|item| &item.filing.images).find(|(asset, _)| name.contains(asset))?;
    (asked.query == "jwt=a.b&v=4" && asked.header("authorization").is_empty()).then(|| Answer::text(200, bytes.clone()))
}

/// Only the words in quotes count.
pub fn search(world: &World, query: &str) -> Value {
    let words = query.split('"').skip(1).step_by(2).collect::<Vec<_>>().join(" ");
    let found: Vec<_> =
        world.items.iter().filter(|item| item.mentions(&words)).map(|item| shapes::issue(world, item)).collect();
    json!({ "total_count": found.len(), "incomplete_results": false, "items": found })
}
