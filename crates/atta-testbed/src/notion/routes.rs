//! Notion's API, with its limits.

use serde_json::{Value, json};

use super::workspace::{DATA_SOURCE, DATABASE, Row, TOKEN, Token, Workspace, joined, user_id};
use crate::{Answer, Asked, Fault, items, text};

/// An error says why the request is not valid.
type Checked<T> = Result<T, String>;

pub fn answer(space: &mut Workspace, asked: Asked) -> Answer {
    if let Some(file) = asked.path.strip_prefix("/storage/").and_then(|path| space.files.get(path.split('/').next()?)) {
        let signed_twice = asked.headers.contains_key("authorization");
        return if signed_twice {
            Answer::text(400, "only one credential is allowed")
        } else {
            Answer::text(200, file.clone())
        };
    }
    let answer = match space.faults.pop_front() {
        None => guarded(space, &asked),
        Some(Fault::LostReply) => {
            guarded(space, &asked);
            Answer::text(504, "<html>Gateway time-out</html>")
        }
        Some(Fault::Outage) => Answer::text(502, "<html>Bad gateway</html>"),
        Some(Fault::LoginPage) => Answer::text(200, "<html>Sign in</html>"),
        Some(Fault::TooMany { seconds }) => error(429, "rate_limited", "Slow down.").with("retry-after", seconds),
        Some(Fault::SecondaryLimit) => error(529, "service_overload", "Notion is overloaded."),
        Some(Fault::TryAgain) => error(409, "conflict_error", "Conflict occurred while saving. Please try again."),
    };
    space.exchanges.push((asked, answer.clone()));
    answer
}

fn error(status: u16, code: &str, message: &str) -> Answer {
    Answer::json(status, json!({ "object": "error", "status": status, "code": code, "message": message }))
}

fn guarded(space: &mut Workspace, asked: &Asked) -> Answer {
    if asked.header("authorization") != format!("Bearer {}", TOKEN) {
        return error(401, "unauthorized", "API token is invalid.");
    } else if asked.header("notion-version").is_empty() || asked.body.len() > 500_000 || !within_limits(&asked.json()) {
        return error(400, "validation_error", "The request has no version, or is over a limit.");
    }
    let refusal = match (space.token, asked.path.as_str()) {
        (Token::Personal, "/v1/users") => Some("Personal access tokens cannot list users."),
        (Token::WithoutUsers, "/v1/users") | (Token::WithoutComments, "/v1/comments") => {
            Some("Insufficient permissions for this endpoint.")
        }
        (Token::ReadOnly, path) if asked.method != "GET" && !path.ends_with("/query") => {
            Some("Insufficient permissions for this endpoint.")
        }
        _ => None,
    };
    if let Some(message) = refusal {
        return error(403, "restricted_resource", message);
    }
    match route(space, asked, &asked.path.split('/').skip(2).collect::<Vec<_>>()) {
        Some(Ok(body)) => Answer::json(200, body),
        Some(Err(why)) => error(400, "validation_error", &why),
        None => error(404, "object_not_found", "Could not find it. Make sure that it is shared with your integration."),
    }
}

fn within_limits(value: &Value) -> bool {
    match value {
        Value::String(text) => text.encode_utf16().count() <= 2000,
        Value::Array(items) => items.len() <= 100 && items.iter().all(within_limits),
        Value::Object(fields) => fields.values().all(within_limits),
        _ => true,
    }
}

fn route(space: &mut Workspace, asked: &Asked, path: &[&str]) -> Option<Checked<Value>> {
    let sent = asked.json();
    Some(Ok(match (asked.method.as_str(), path) {
        ("GET", ["users", "me"]) => {
            let owner = match space.token {
                Token::Personal => json!({ "type": "user", "user": { "object": "user", "id": user_id("owner") } }),
                _ => json!({ "type": "workspace", "workspace": true }),
            };
            json!({ "object": "user", "id": user_id("atta"), "type": "bot", "name": "atta", "bot": { "owner": owner } })
        }
        ("GET", ["users"]) => {
            let users = [("atta", "bot"), ("owner", "person"), ("reviewer", "person")];
            list(
                space,
                asked,
                users.map(|(name, kind)| json!({ "id": user_id(name), "name": name, "type": kind })).into(),
            )
        }
        ("GET", ["databases", DATABASE]) => {
            let source = json!({ "id": DATA_SOURCE, "name": "Tasks" });
            json!({ "object": "database", "id": DATABASE, "data_sources": [source] })
        }
        ("GET", ["data_sources", DATA_SOURCE]) => {
            let properties: Value = space.properties.iter().map(|one| (text(&one["name"]), one.clone())).collect();
            json!({ "object": "data_source", "id": DATA_SOURCE, "properties": properties })
        }
        ("POST", ["data_sources", DATA_SOURCE, "query"]) => return Some(query(space, asked)),
        ("GET", ["pages", id]) => space.page(space.row(id)?),
        ("GET", ["pages", id, "properties", property]) => {
            let property = space.properties.iter().find(|one| one["id"] == *property)?;
            let item = |id| json!({ "object": "property_item", "type": "relation", "relation": { "id": id } });
            list(space, asked, space.row(id)?.get(&text(&property["name"])).iter().map(item).collect())
        }
        ("PATCH", ["pages", id]) if sent["in_trash"] == !space.row(id)?.trashed => {
            space.row_mut(id).trashed ^= true;
            space.page(space.row(id)?)
        }
        ("PATCH", ["pages", id]) if space.row(id)?.trashed => {
            return Some(Err("Can't edit a page in the trash.".into()));
        }
        ("PATCH", ["pages", id]) => return Some(write(space, Some(id), &sent)),
        ("POST", ["pages"]) if sent["parent"]["data_source_id"] == DATA_SOURCE => {
            if std::mem::take(&mut space.doubles_next_page) {
                write(space, None, &sent).ok()?;
            }
            return Some(write(space, None, &sent));
        }
        ("GET", ["blocks", id]) => space.block(space.blocks.values().flatten().find(|block| block["id"] == *id)?),
        ("GET", ["blocks", id, "children"]) => {
            match space
                .blocks
                .values()
                .flatten()
                .find(|block| block["id"] == *id)
                .and_then(|block| block["type"].as_str())
            {
                Some("unsupported") => return Some(Err("Block type ai_block is not supported via the API.".into())),
                // The original of a synced block is not shared with the integration.
                Some("synced_block") => return None,
                _ => {}
            }
            list(space, asked, space.blocks.get(*id).into_iter().flatten().map(|block| space.block(block)).collect())
        }
        ("GET", ["comments"]) => {
            let page = &space.row(&asked.parameter("block_id")?)?.id;
            list(space, asked, space.comments.iter().filter(|one| one["parent"]["page_id"] == *page).cloned().collect())
        }
        ("DELETE", ["comments", id]) => {
            let own = |one: &Value| one["id"] == *id && one["created_by"]["id"] == user_id("atta");
            space.comments.remove(space.comments.iter().position(own)?)
        }
        ("POST", ["comments"]) => {
            let page = space.row(sent["parent"]["page_id"].as_str()?)?.id.clone();
            space.add_comment("atta", &page, &joined(&sent["rich_text"]))
        }
        _ => return None,
    }))
}

fn list(space: &Workspace, asked: &Asked, all: Vec<Value>) -> Value {
    let given =
        |name| asked.parameter(name).unwrap_or(asked.json()[name].to_string()).trim_matches('"').parse::<usize>().ok();
    let start = given("start_cursor").unwrap_or(0).min(all.len());
    let end = all.len().min(start + given("page_size").unwrap_or(100).min(space.page_size.unwrap_or(100)));
    let next = (end < all.len()).then(|| end.to_string());
    json!({ "object": "list", "results": all[start..end], "has_more": next.is_some(), "next_cursor": next })
}

fn query(space: &Workspace, asked: &Asked) -> Checked<Value> {
    let (sent, mut rows) = (asked.json(), Vec::new());
    for row in space.rows.iter().filter(|row| !row.trashed) {
        if sent["filter"].is_null() || meets(space, row, &sent["filter"])? {
            rows.push(space.page(row));
        }
    }
    if sent["sorts"][0]["direction"] != "ascending" {
        rows.reverse();
    }
    let left_out = rows.split_off(rows.len().min(space.most_rows.unwrap_or(10_000)));
    let mut page = list(space, asked, rows);
    if !left_out.is_empty() && page["has_more"] == false {
        page["request_status"] = json!({ "type": "incomplete" });
    }
    Ok(page)
}

/// Gives the property's type, and what `given` holds under that type's name.
fn typed<'a>(space: &Workspace, name: &str, given: &'a Value) -> Checked<(String, &'a Value)> {
    let property =
        space.properties.iter().find(|one| one["name"] == name).ok_or(format!("{name} is not a property."))?;
    let kind = text(&property["type"]);
    let content = given.get(&kind).ok_or(format!("{name} is expected to be {kind}."))?;
    let option = content["name"].as_str().or(content["equals"].as_str()).filter(|_| kind == "status");
    match option.filter(|option| !items(&property[&kind]["options"]).iter().any(|one| one["name"] == *option)) {
        Some(option) => Err(format!("Status option {option} does not exist.")),
        None => Ok((kind, content)),
    }
}

fn meets(space: &Workspace, row: &Row, filter: &Value) -> Checked<bool> {
    if let Some(parts) = filter.get("and").or(filter.get("or")) {
        let results = items(parts).iter().map(|part| meets(space, row, part)).collect::<Checked<Vec<_>>>()?;
        return Ok(if filter["and"].is_array() { !results.contains(&false) } else { results.contains(&true) });
    }
    let name = text(&filter["property"]);
    let ((kind, test), values) = (typed(space, &name, filter)?, row.get(&name));
    match (
        kind.as_str(),
        test.as_object().and_then(|test| test.iter().next()).map(|(test, value)| (test.as_str(), text(value))),
    ) {
        (_, Some(("is_empty", _))) => Ok(values.is_empty()),
        (_, Some(("is_not_empty", _))) => Ok(!values.is_empty()),
        ("title", Some(("contains", word))) => Ok(values.concat().to_lowercase().contains(&word.to_lowercase())),
        ("unique_id", Some(("equals", _))) => Ok(values == [test["equals"].to_string()]),
        ("title" | "status" | "select", Some(("equals", value))) => Ok(values == [value]),
        ("multi_select" | "people" | "relation", Some(("contains", value))) => Ok(values.contains(&value)),
        _ => Err(format!("{test} is no filter for {kind}.")),
    }
}

/// Without an id, this makes a new row.
fn write(space: &mut Workspace, id: Option<&str>, sent: &Value) -> Checked<Value> {
    let mut changes = Vec::new();
    for (name, given) in sent["properties"].as_object().into_iter().flatten() {
        let (kind, content) = typed(space, name, given)?;
        let values = match kind.as_str() {
            "title" => vec![joined(content)],
            "status" | "select" => vec![text(&content["name"])],
            _ => items(content).iter().map(|one| text(one.get("name").unwrap_or(&one["id"]))).collect(),
        };
        changes.push((name, values));
    }
    let id = id.map_or_else(|| space.add_row("atta"), String::from);
    changes.into_iter().for_each(|(name, values)| space.set(&id, name, values));
    for block in items(&sent["children"]) {
        let kind = text(&block["type"]);
        space.add_block(&id, &kind, block[&kind].clone());
    }
    Ok(space.page(space.row(&id).unwrap()))
}
