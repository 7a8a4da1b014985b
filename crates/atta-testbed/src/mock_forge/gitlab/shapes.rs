//! GitLab's objects. Ids differ from the numbers that people see, so that a client cannot mix them up unnoticed.

use serde_json::{Value, json};

use crate::mock_forge::ci::{Check, Pipeline};
use crate::mock_forge::world::{Item, Note, Role, World};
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
    let mut job = json!({
        "id": check.id, "name": check.name, "status": check.held.unwrap_or(status(check.state)),
        "allow_failure": false, "pipeline_id": check.pipeline,
    });
    match (check.pipeline.is_none(), check.state) {
        (true, Ci::Broken) => job["status"] = json!("canceled"),
        (true, _) => job["description"] = json!(check.log),
        (false, Ci::Broken) => job["failure_reason"] = json!("runner_system_failure"),
        (false, Ci::Failed) => job["failure_reason"] = json!("script_failure"),
        (false, Ci::Pending | Ci::Passed) => {}
    }
    job
}

pub fn pipeline(world: &World, pipeline: &Pipeline) -> Value {
    let is_manual = world.jobs(pipeline).iter().any(|job| job.held == Some("manual"));
    let status = if is_manual { "manual" } else { status(world.state_of(pipeline)) };
    json!({ "id": pipeline.id, "project_id": 1, "sha": pipeline.commit, "status": status, "source": pipeline.event })
}

/// The statuses of other services get a pipeline of their own.
pub fn external(world: &World, commit: &str) -> Option<Value> {
    let last = world.latest_checks(commit).into_iter().rfind(|check| check.pipeline.is_none())?;
    Some(json!({ "id": last.id, "project_id": 1, "sha": commit, "status": status(last.state), "source": "external" }))
}

/// A trigger job succeeds as soon as its child exists.
pub fn bridge(world: &World, child: &Pipeline) -> Value {
    json!({
        "id": child.id + 1_000_000, "name": child.name, "status": "success", "allow_failure": false,
        "pipeline_id": child.parent, "downstream_pipeline": pipeline(world, child),
    })
}
