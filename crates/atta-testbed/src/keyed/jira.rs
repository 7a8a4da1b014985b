//! Version 2 of Jira's API, as Atlassian describes it for Cloud and for Data Center.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::jql;
use super::store::{Comment, Issue, JIRA_STATUSES, KeyedKind, PAGE, Store, TOKEN, USERS, account};
use crate::{Answer, Asked, items, text};

const LONGEST_TEXT: usize = 32_767;

fn user(store: &Store, name: &str) -> Value {
    let shown = name[..1].to_uppercase() + &name[1..];
    match store.kind {
        KeyedKind::JiraCloud => {
            json!({ "accountId": account(store.kind, name), "accountType": "atlassian", "displayName": shown })
        }
        KeyedKind::JiraDataCenter | KeyedKind::Linear => {
            json!({ "name": name, "key": "JIRAUSER10100", "displayName": shown })
        }
    }
}

fn refusal(status: u16, message: &str) -> Answer {
    Answer::json(status, json!({ "errorMessages": [message], "errors": {} }))
}

fn status(place: usize) -> Value {
    json!({ "id": place.to_string(), "name": JIRA_STATUSES[place].0, "statusCategory": { "key": JIRA_STATUSES[place].1 } })
}

fn comment(store: &Store, comment: &Comment) -> Value {
    json!({ "id": comment.id.to_string(), "author": user(store, &comment.said.author), "body": comment.said.body })
}

/// Gives only the `wanted` fields, or all of them.
fn issue(store: &Store, number: usize, wanted: Option<&str>) -> Value {
    let (own, keyed) = (&store.issues[number - 1], |number: usize| json!({ "key": format!("SHOP-{number}") }));
    let others = || (1..).zip(&store.issues);
    let blocks = json!({ "name": "Blocks", "inward": "is blocked by", "outward": "blocks" });
    let inward = own.blockers.iter().map(|other| json!({ "type": blocks, "inwardIssue": keyed(*other) }));
    let outward = others().filter(|(_, other)| other.blockers.contains(&number));
    let outward = outward.map(|(other, _)| json!({ "type": blocks, "outwardIssue": keyed(other) }));
    let files = store.files.iter().enumerate().filter(|(_, file)| file.0 == number);
    let file = |(id, (_, name, bytes)): (usize, &(_, String, Vec<u8>))| json!({ "id": id.to_string(), "filename": name, "size": bytes.len(), "content": "https://behind-the-proxy.test/" });
    let mut fields = json!({
        "summary": own.title, "description": Some(own.body.replace('\n', "\r\n")).filter(|body| !body.is_empty()),
        "status": status(store.status_of(own)), "labels": own.labels, "priority": { "name": "High" },
        "resolution": (own.status == "Done").then(|| json!({ "name": if own.is_unwanted { "Won't Do" } else { "Done" } })),
        "creator": user(store, &own.author), "reporter": user(store, &own.author),
        "assignee": own.assignee.as_ref().map(|name| user(store, name)),
        "security": own.is_restricted.then(|| json!({ "name": "Staff" })),
        "issuetype": { "name": if own.parent.is_some() { "Subtask" } else { "Task" } },
        "subtasks": Vec::from_iter(others().filter(|(_, other)| other.parent == Some(number)).map(|(other, _)| keyed(other))),
        "issuelinks": Vec::from_iter(inward.chain(outward)), "attachment": Vec::from_iter(files.map(file)),
        "versions": [{ "name": "2.4.1" }], "environment": null, "customfield_10019": "0|i0000f:",
        "customfield_10050": { "value": "iPhone", "child": { "value": "SE" } }, "customfield_10051": [user(store, "owner")],
    });
    own.parent.into_iter().for_each(|parent| fields["parent"] = keyed(parent));
    fields
        .as_object_mut()
        .unwrap()
        .retain(|name, _| wanted.is_none_or(|wanted| wanted.split(',').any(|own| own == name)));
    json!({ "id": (10_000 + number).to_string(), "key": format!("SHOP-{number}"), "fields": fields })
}

pub fn answer(store: &mut Store, asked: &Asked) -> Answer {
    let credential = match store.kind {
        KeyedKind::JiraCloud => {
            format!("Basic {}", STANDARD.encode(format!("atta@example.test:{TOKEN}")))
        }
        KeyedKind::JiraDataCenter | KeyedKind::Linear => format!("Bearer {TOKEN}"),
    };
    if asked.header("authorization") != credential {
        return Answer::text(401, "Client must be authenticated to access this resource.");
    } else if std::mem::take(&mut store.is_limited) {
        return refusal(429, "Rate limit exceeded.").with("retry-after", 1);
    }
    let path = Vec::from_iter(asked.path.trim_start_matches("/rest/api/2").split('/').skip(1));
    route(store, asked, &path)
        .unwrap_or_else(|| refusal(404, "Issue does not exist or you do not have permission to see it."))
}

fn route(store: &mut Store, asked: &Asked, path: &[&str]) -> Option<Answer> {
    let (is_cloud, ok) = (store.kind == KeyedKind::JiraCloud, |body| Answer::json(200, body));
    let start = |name| asked.parameter(name).map_or(0, |place| place.parse::<usize>().unwrap());
    Some(match (asked.method.as_str(), path) {
        ("GET", ["myself"]) => ok(user(store, "atta")),
        ("GET", ["mypermissions"]) if is_cloud && asked.parameter("permissions").is_none() => {
            refusal(400, "permissions is required")
        }
        ("GET", ["mypermissions"]) => {
            let names = ["ADD_COMMENTS", "TRANSITION_ISSUES", "CREATE_ISSUES", "CREATE_ATTACHMENTS"];
            ok(
                json!({ "permissions": Value::from_iter(names.map(|name| (name, json!({ "havePermission": !store.is_read_only })))) }),
            )
        }
        ("GET", ["project", "SHOP", "statuses"]) => {
            let kind = |(id, name): (&str, &str)| json!({ "id": id, "name": name, "self": store.url, "subtask": id == "3", "statuses": ([3, 1, 0, 2].map(status)) });
            ok(json!([("1", "Epic"), ("2", "Task"), ("3", "Subtask")].map(kind)))
        }
        ("GET", ["user", "assignable", "search"]) => {
            let begins =
                |name, user: &str| asked.parameter(name).is_some_and(|start| user.starts_with(&start.to_lowercase()));
            let is_found = |name: &&&str| match is_cloud {
                true => begins("query", name) || asked.parameter("accountId") == Some(account(store.kind, name)),
                false => begins("username", name),
            };
            ok(USERS[..2].iter().filter(is_found).map(|name| user(store, name)).collect())
        }
        ("GET", ["search"]) if is_cloud => refusal(410, "The requested API has been removed."),
        ("GET", ["search", rest @ ..]) if is_cloud == (rest == ["jql"]) => {
            let found = match jql::search(store, &asked.parameter("jql")?) {
                Ok(found) => found,
                Err(cause) => return Some(refusal(400, &cause)),
            };
            let (from, fields) = (
                start(if is_cloud { "nextPageToken" } else { "startAt" }),
                asked.parameter("fields").unwrap_or_default(),
            );
            let page =
                Vec::from_iter(found.iter().skip(from).take(PAGE).map(|number| issue(store, *number, Some(&fields))));
            ok(match (is_cloud, from + PAGE < found.len()) {
                (true, true) => json!({ "issues": page, "isLast": false, "nextPageToken": (from + PAGE).to_string() }),
                (true, false) => json!({ "issues": page, "isLast": true }),
                (false, _) => json!({ "issues": page, "startAt": from, "maxResults": PAGE, "total": found.len() }),
            })
        }
        ("GET", ["attachment", "content", id]) if is_cloud => {
            Answer::text(303, "").with("location", format!("/media/{id}"))
        }
        ("GET", ["media", id]) if is_cloud => Answer::text(200, store.files.get(id.parse::<usize>().ok()?)?.2.clone()),
        ("GET", ["secure", "attachment", id, _]) if !is_cloud => {
            Answer::text(200, store.files.get(id.parse::<usize>().ok()?)?.2.clone())
        }
        ("POST", ["issue"]) => create(store, &asked.json()["fields"]),
        (method, ["issue", key, rest @ ..]) => {
            let (number, sent) = (store.find(key)?, asked.json());
            match (method, rest) {
                ("GET", []) => {
                    let mut issue = issue(store, number, asked.parameter("fields").as_deref());
                    if asked.parameter("expand").is_some_and(|parts| parts.contains("names")) {
                        issue["names"] = json!({
                            "issuetype": "Issue Type", "priority": "Priority", "versions": "Affects versions",
                            "customfield_10019": "Rank", "customfield_10050": "端末", "customfield_10051": "Approvers",
                        });
                    }
                    ok(issue)
                }
                ("GET", ["comment"]) => {
                    let all = Vec::from_iter(store.comments.iter().filter(|one| one.issue == number));
                    let page =
                        Vec::from_iter(all.iter().skip(start("startAt")).take(PAGE).map(|one| comment(store, one)));
                    ok(json!({ "comments": page, "startAt": start("startAt"), "maxResults": PAGE, "total": all.len() }))
                }
                ("POST", ["comment"]) if text(&sent["body"]).encode_utf16().count() > LONGEST_TEXT => {
                    refusal(400, "The text is too long.")
                }
                ("POST", ["comment"]) => {
                    store.comment(number, "atta", &text(&sent["body"]));
                    Answer::json(201, comment(store, store.comments.last()?))
                }
                ("DELETE", ["comment", id]) => {
                    store.comments.remove(store.comments.iter().position(|one| one.id.to_string() == *id)?);
                    Answer::text(204, "")
                }
                ("GET", ["transitions"]) => {
                    let way = |place: usize| json!({ "id": format!("{place}1"), "name": "Move", "to": status(place) });
                    ok(json!({ "transitions": ([0, 1, 2, 3].map(way)) }))
                }
                ("POST", ["transitions"]) => {
                    let place: usize = text(&sent["transition"]["id"]).strip_suffix('1')?.parse().ok()?;
                    store.issues[number - 1].status = JIRA_STATUSES[place].0.into();
                    Answer::text(204, "")
                }
                ("POST", ["attachments"]) if asked.header("x-atlassian-token") != "no-check" => {
                    refusal(403, "XSRF check failed")
                }
                ("POST", ["attachments"]) => {
                    let (name, bytes) = asked.upload("file")?;
                    store.files.push((number, name.clone(), bytes));
                    ok(json!([{ "filename": name }]))
                }
                _ => return None,
            }
        }
        _ => return None,
    })
}

fn create(store: &mut Store, fields: &Value) -> Answer {
    let parent = store.find(&text(&fields["parent"]["key"]));
    if fields["project"]["key"] != "SHOP" || fields["issuetype"]["id"] != if parent.is_some() { "3" } else { "2" } {
        return refusal(400, "Specify a valid issue type");
    }
    let assigned = text(&fields["assignee"][if store.kind == KeyedKind::JiraCloud { "accountId" } else { "name" }]);
    store.issues.push(Issue {
        title: text(&fields["summary"]),
        body: text(&fields["description"]),
        author: "atta".into(),
        assignee: USERS.into_iter().find(|name| account(store.kind, name) == assigned).map(Into::into),
        labels: items(&fields["labels"]).iter().map(text).collect(),
        status: JIRA_STATUSES[0].0.into(),
        parent,
        ..Issue::default()
    });
    Answer::json(
        201,
        json!({ "id": (10_000 + store.issues.len()).to_string(), "key": format!("SHOP-{}", store.issues.len()) }),
    )
}
