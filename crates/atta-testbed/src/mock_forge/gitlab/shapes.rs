//! GitLab's objects. Ids differ from the numbers that people see, so that a client cannot mix them up unnoticed.

use serde_json::{Value, json};

use crate::mock_forge::world::{Check, Item, Note, Role, World};
use crate::{Ci, REPO, USERS, Verdict};

pub fn user(name: &str) -> Value {
    json!({ "id": USERS.iter().position(|(user, _)| *user == name), "username": name, "state": "active" })
}

pub fn access_level(permission: &str) -> u64 {
    match permission {
        "admin" => 40,
        "write" => 30,
        _ => 20,
    }
}

pub fn issue(world: &World, item: &Item) -> Value {
    let number = item.topic.number();
    json!({
        "id": number + 900, "iid": number, "title": item.title,
        "description": (!item.body.is_empty()).then_some(&item.body),
        "labels": item.filing.labels,
        "assignees": item.filing.assignees.iter().map(|name| user(name)).collect::<Value>(),
        "author": user(&item.author), "state": if item.open { "opened" } else { "closed" },
        "web_url": format!("{}/{REPO}/-/issues/{number}", world.url), "updated_at": item.updated.to_string(),
    })
}

pub fn request(world: &World, item: &Item, mergeable: Option<bool>) -> Value {
    let (status, detailed) = match mergeable {
        None => ("checking", "checking"),
        Some(true) => ("can_be_merged", "mergeable"),
        Some(false) => ("cannot_be_merged", "conflict"),
    };
    let mut request = json!({
        "source_branch": item.branch, "target_branch": item.base, "source_project_id": 1, "target_project_id": 1,
        "sha": item.head, "draft": item.draft, "merge_status": status, "has_conflicts": mergeable == Some(false),
        "detailed_merge_status": if item.draft { "draft_status" } else { detailed },
        "web_url": format!("{}/{REPO}/-/merge_requests/{}", world.url, item.topic.number()),
    });
    if item.merged {
        request["state"] = json!("merged");
    }
    for (name, value) in issue(world, item).as_object().unwrap() {
        request.as_object_mut().unwrap().entry(name).or_insert(value.clone());
    }
    request
}

pub fn note(world: &World, note: &Note) -> Value {
    let mut shape = json!({
        "id": note.id, "type": null, "system": false, "body": note.body, "author": user(&note.author),
        "created_at": note.created.to_string(), "updated_at": note.updated.to_string(),
    });
    match &note.role {
        Role::Comment => {}
        Role::Review { verdict, .. } => {
            shape["system"] = json!(true);
            shape["body"] = json!(match verdict {
                Verdict::Approve => "approved this merge request",
                Verdict::RequestChanges => "requested changes",
                Verdict::Comment => "left review comments",
            });
        }
        Role::Line { thread, file, line, .. } => {
            shape["type"] = json!("DiffNote");
            shape["position"] = json!({ "new_path": file, "old_path": file, "new_line": line, "old_line": null });
            shape["resolved"] = json!(world.resolved.contains(thread));
        }
    }
    shape
}

fn status(state: Ci) -> &'static str {
    match state {
        Ci::Pending => "running",
        Ci::Passed => "success",
        Ci::Failed | Ci::Broken => "failed",
    }
}

pub fn job(check: &Check) -> Value {
    let mut job = json!({ "id": check.id, "name": check.name, "status": status(check.state), "allow_failure": false });
    match (check.external, check.state) {
        (true, Ci::Broken) => job["status"] = json!("canceled"),
        (true, _) => job["description"] = json!(check.log),
        (false, Ci::Broken) => job["failure_reason"] = json!("runner_system_failure"),
        (false, Ci::Failed) => job["failure_reason"] = json!("script_failure"),
        (false, Ci::Pending | Ci::Passed) => {}
    }
    job
}

/// Each commit has one pipeline, which has the id of its first job.
pub fn pipeline(world: &World, commit: &str) -> Option<Value> {
    let (first, checks) = (world.checks.iter().find(|check| check.commit == commit)?, world.latest_checks(commit));
    let worst = [Ci::Pending, Ci::Failed, Ci::Broken, Ci::Passed]
        .into_iter()
        .find(|state| checks.iter().any(|check| check.state == *state))?;
    let source = if checks.iter().all(|check| check.external) { "external" } else { "push" };
    Some(json!({ "id": first.id, "sha": commit, "status": status(worst), "source": source }))
}
