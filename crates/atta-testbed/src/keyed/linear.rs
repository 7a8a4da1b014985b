//! Linear's GraphQL API, as its published schema describes it. An operation is known by the field that it asks for.

use serde_json::{Value, json};

use super::selection::{passes, select};
use super::store::{Issue, LINEAR_STATES, PAGE, Store, TOKEN, USERS};
use crate::{Answer, Asked, LABEL, items, text};

fn error(status: u16, code: &str, message: &str) -> Answer {
    Answer::json(status, json!({ "errors": [{ "message": message, "extensions": { "code": code } }], "data": null }))
}

fn user(name: &str) -> Value {
    json!({ "id": format!("user-{name}"), "displayName": name, "active": true, "guest": name == "stranger", "app": false, "isMe": name == "atta" })
}

fn state(place: usize) -> Value {
    json!({ "id": format!("state-{place}"), "name": LINEAR_STATES[place].0, "type": LINEAR_STATES[place].1 })
}

fn nodes(all: impl IntoIterator<Item = Value>) -> Value {
    json!({ "nodes": Vec::from_iter(all) })
}

/// Lists give the newest first.
fn page(all: Vec<Value>, variables: &Value) -> Value {
    let from = text(&variables["after"]).parse().unwrap_or(0);
    let info = json!({ "hasNextPage": from + PAGE < all.len(), "endCursor": (from + PAGE).to_string() });
    json!({ "nodes": Vec::from_iter(all.into_iter().rev().skip(from).take(PAGE)), "pageInfo": info })
}

fn issue(store: &Store, number: usize, variables: &Value) -> Value {
    let (own, others) = (&store.issues[number - 1], || (1..).zip(&store.issues));
    let named = |number: usize| json!({ "id": format!("id-SHOP-{number}"), "identifier": format!("SHOP-{number}") });
    let comments = store.comments.iter().filter(|one| one.issue == number).map(|one| {
        let time = jiff::Timestamp::from_second(1_800_000_000 + one.id as i64).unwrap().to_string();
        json!({ "id": one.id.to_string(), "body": one.said.body, "createdAt": time, "user": user(&one.said.author) })
    });
    let blocked = others().filter(|(_, other)| other.blockers.contains(&number));
    json!({
        "id": format!("id-SHOP-{number}"), "identifier": format!("SHOP-{number}"), "number": number, "title": own.title,
        "url": format!("https://linear.app/acme/issue/SHOP-{number}/title-of-{}-bytes", own.title.len()),
        "description": Some(&own.body).filter(|body| !body.is_empty()), "team": { "key": "SHOP" },
        "subIssueSortOrder": own.parent.map(|_| number), "creator": user(&own.author), "assignee": own.assignee.as_deref().map(user),
        "state": state(store.status_of(own)), "parent": own.parent.map(named), "priorityLabel": "High",
        "project": { "name": "Checkout" }, "attachments": nodes([]), "comments": page(comments.collect(), variables),
        "labels": nodes(own.labels.iter().map(|name| json!({ "name": name }))),
        "children": nodes(others().filter(|(_, other)| other.parent == Some(number)).map(|(other, _)| named(other)).take(1)),
        "relations": nodes(blocked.map(|(other, _)| json!({ "type": "blocks", "relatedIssue": named(other) }))),
        "inverseRelations": nodes(own.blockers.iter().map(|other| json!({ "type": "blocks", "issue": named(*other) }))),
    })
}

pub fn answer(store: &mut Store, asked: &Asked) -> Answer {
    let (document, variables) = (text(&asked.json()["query"]), asked.json()["variables"].take());
    if asked.header("authorization") != TOKEN {
        error(400, "AUTHENTICATION_ERROR", "Authentication required, not authenticated")
    } else if let Some(file) =
        asked.path.strip_prefix("/uploads/").and_then(|id| store.files.get(id.parse::<usize>().ok()?))
    {
        Answer::text(200, file.2.clone())
    } else if std::mem::take(&mut store.is_limited) {
        error(400, "RATELIMITED", "Rate limit exceeded")
    } else if store.is_read_only && document.starts_with("mutation") {
        error(400, "FORBIDDEN", "Invalid scope: `write` required")
    } else {
        match data(store, &document, &variables) {
            Some(data) => Answer::json(200, json!({ "data": select(&document, &data) })),
            None => error(200, "INPUT_ERROR", "Entity not found: Issue"),
        }
    }
}

fn data(store: &mut Store, document: &str, variables: &Value) -> Option<Value> {
    let find = |store: &Store, id: &Value| store.find(text(id).trim_start_matches("id-"));
    let (input, is_named) = (&variables["input"], |name: &&str| name.eq_ignore_ascii_case(&text(&variables["name"])));
    let found = |name| json!({ "found": nodes([name].into_iter().filter(is_named).map(|name| json!({ "id": name, "name": name }))) });
    let state_in = |input: &Value| {
        Some(LINEAR_STATES[text(&input["stateId"]).strip_prefix("state-")?.parse::<usize>().ok()?].0.to_owned())
    };
    let mut words =
        document.split_once('{')?.1.split([' ', '(']).filter(|word| !word.is_empty() && !word.ends_with(':'));
    let mut done = json!({ "success": true });
    match words.next()? {
        "viewer" => return Some(json!({ "viewer": user("atta") })),
        "users" => return Some(json!({ "users": nodes(USERS.into_iter().filter(is_named).map(user)) })),
        "issueLabels" => return Some(found(LABEL)),
        "projects" => return Some(found("Checkout")),
        "teams" => {
            let team = json!({ "id": "team", "states": nodes((0..LINEAR_STATES.len()).rev().map(state)) });
            return Some(json!({ "teams": nodes((variables["key"] == "SHOP").then_some(team)) }));
        }
        "issue" => return Some(json!({ "issue": issue(store, find(store, &variables["id"])?, variables) })),
        "issues" => {
            let all = (1..=store.issues.len()).map(|number| issue(store, number, &Value::Null));
            return Some(
                json!({ "issues": page(all.filter(|one| passes(one, &variables["filter"])).collect(), variables) }),
            );
        }
        "issueCreate" => {
            store.issues.push(Issue {
                title: text(&input["title"]),
                // Linear stores a document, and escapes signs when it makes Markdown of that again.
                body: text(&input["description"]).replace('_', "\\_"),
                author: "atta".into(),
                assignee: text(&input["assigneeId"]).strip_prefix("user-").map(Into::into),
                labels: items(&input["labelIds"]).iter().map(text).collect(),
                status: state_in(input).unwrap_or("Backlog".into()),
                parent: find(store, &input["parentId"]),
                ..Issue::default()
            });
            done["issue"] = issue(store, store.issues.len(), variables);
        }
        "issueUpdate" => {
            let number = find(store, &variables["id"])?;
            store.issues[number - 1].status = state_in(input)?;
        }
        "commentCreate" => drop(store.comment(find(store, &input["issueId"])?, "atta", &text(&input["body"]))),
        "commentDelete" => drop(
            store.comments.remove(store.comments.iter().position(|one| text(&variables["id"]).parse() == Ok(one.id))?),
        ),
        "fileUpload" => {
            let headers =
                json!([{ "key": "x-goog-content-length-range", "value": format!("{0},{0}", variables["size"]) }]);
            let asset = format!("{}/uploads/{}", store.url, text(&variables["name"]));
            done["uploadFile"] = json!({ "uploadUrl": store.storage_url, "assetUrl": asset, "headers": headers });
        }
        _ => return None,
    }
    Some(json!({ "done": done }))
}
