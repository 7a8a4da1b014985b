//! GitHub's JSON in our words.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::forge::{CiCheck, CiState, Comment, Pull, Review, Thread, User, Verdict, common};
use crate::json::Lenient;
use crate::{Result, cut};

/// The limit is 65,536 characters, and how they are counted is not known.
pub fn body(text: &str) -> &str {
    cut(text, 60_000)
}

pub fn user(value: &Value) -> User {
    let login = value["login"].text();
    // GraphQL leaves out the suffix, and a person may have the name without it.
    let suffix = if value["__typename"] == "Bot" && !login.ends_with("[bot]") { "[bot]" } else { "" };
    let login = format!("{login}{suffix}");
    User { bot: value["type"] == "Bot" || login.ends_with("[bot]"), login }
}

pub fn pull(value: &Value) -> Result<Pull> {
    let (head, base) = (&value["head"], &value["base"]);
    let conflicts = matches!(value["mergeable_state"].text(), "dirty" | "");
    Ok(Pull {
        number: value.number("number")?,
        url: value["html_url"].text().into(),
        state: common::pull_state(value),
        draft: value["draft"] == true,
        title: value["title"].text().into(),
        body: value["body"].text().into(),
        author: user(&value["user"]),
        branch: head.need("ref")?,
        fork: head["repo"]["full_name"] != base["repo"]["full_name"],
        head: head.need("sha")?,
        base: base.need("ref")?,
        mergeable: value["mergeable"].as_bool().filter(|mergeable| *mergeable || conflicts),
        stamp: common::stamp(value, &["/updated_at", "/state", "/draft", "/title", "/body", "/head/sha", "/base/ref"]),
    })
}

pub fn comment(value: &Value) -> Result<Comment> {
    common::comment(value, user(&value["user"]))
}

pub fn review(value: &Value) -> Option<Review> {
    let verdict = match value["state"].text().to_uppercase().as_str() {
        "PENDING" | "DISMISSED" => return None,
        "APPROVED" => Verdict::Approved,
        "CHANGES_REQUESTED" => Verdict::ChangesRequested,
        _ => Verdict::Commented,
    };
    let (author, body) = (user(&value["user"]), value["body"].text().into());
    Some(Review { id: value["id"].some()?, author, verdict, body, commit: value["commit_id"].some() })
}

/// `None` while it is part of a review that has not been submitted.
pub fn thread(value: &Value, comments: &[Value]) -> Result<Option<Thread>> {
    let comments: Vec<_> =
        comments.iter().filter(|comment| comment.is_object() && comment["state"] != "PENDING").collect();
    let Some(first) = comments.first() else { return Ok(None) };
    let read = |comment: &&Value| {
        Ok(Comment {
            id: comment.need("fullDatabaseId")?,
            author: user(&comment["author"]),
            body: comment["body"].text().into(),
            at: comment.time("createdAt")?,
            edited: comment["lastEditedAt"].is_string(),
        })
    };
    Ok(Some(Thread {
        id: value.need("id")?,
        file: value["path"].text().into(),
        line: common::line(&value["line"]).or(common::line(&value["originalLine"])),
        resolved: value["isResolved"] == true,
        review: first["pullRequestReview"]["fullDatabaseId"].some(),
        comments: comments.iter().map(read).collect::<Result<_>>()?,
    }))
}

pub fn check_run(value: &Value) -> Result<CiCheck> {
    let state = match (value["status"].text(), value["conclusion"].text()) {
        ("waiting" | "action_required", _) | (_, "action_required") => CiState::Blocked,
        ("completed", "success") => CiState::Passed,
        ("completed", "failure") => CiState::Failed,
        ("completed", "neutral" | "skipped") => CiState::Skipped,
        ("completed", _) => CiState::Broken,
        _ => CiState::Pending,
    };
    // The check run of an Actions job has the job's id.
    let kind = if value["app"]["slug"] == "github-actions" { "job" } else { "check" };
    let output: Vec<_> = ["title", "summary", "text"].iter().filter_map(|part| value["output"][part].some()).collect();
    Ok(CiCheck {
        id: format!("{kind}:{}", value.number("id")?),
        name: value["name"].text().into(),
        state,
        summary: cut(&output.join("\n"), 8000).into(),
        url: value["html_url"].some().or(value["details_url"].some()).unwrap_or_default(),
    })
}

/// The latest of each name from each origin. A rerun stays in its suite, but a workflow that is set off again gets
/// a new one, so the suite is the origin only where the workflow is not known.
pub fn check_runs(runs: &[Value], workflows: &[Value]) -> Result<Vec<CiCheck>> {
    let (mut runs, mut latest) = (runs.iter().collect::<Vec<_>>(), BTreeMap::new());
    runs.sort_by_key(|run| run["id"].as_u64());
    for run in runs {
        let (suite, app) = (&run["check_suite"]["id"], run["app"]["slug"].text());
        let (origin, label) = match workflows.iter().find(|flow| suite.is_u64() && flow["check_suite_id"] == *suite) {
            Some(flow) => {
                let event = flow["event"].text();
                (format!("{} {event}", flow["workflow_id"]), format!("{}, {event}", flow["name"].text()))
            }
            None => (format!("{app} {suite}"), format!("{app}, {suite}")),
        };
        latest.insert((run["name"].text(), origin), (check_run(run)?, label));
    }
    let named = |(check, label): &(CiCheck, String)| match latest.keys().filter(|(name, _)| *name == check.name).count()
    {
        1 => check.clone(),
        _ => CiCheck { name: format!("{} ({label})", check.name), ..check.clone() },
    };
    Ok(latest.values().map(named).collect())
}

/// A workflow that awaits approval, or could not start, has no job and so no check run.
pub fn unstarted(workflows: &[Value]) -> Result<Vec<CiCheck>> {
    let mut checks = common::latest(workflows, |run| {
        let (id, summary) = (format!("workflow:{}", run.number("id")?), run["conclusion"].text().replace('_', " "));
        Ok(CiCheck { id, summary, ..check_run(run)? })
    })?;
    checks.retain(|check| matches!(check.summary.as_str(), "action required" | "startup failure"));
    Ok(checks)
}

pub fn status(value: &Value) -> Result<CiCheck> {
    let state = match value["state"].text() {
        "success" => CiState::Passed,
        "failure" => CiState::Failed,
        "error" => CiState::Broken,
        _ => CiState::Pending,
    };
    let [name, summary, url] = ["context", "description", "target_url"].map(|field| value[field].text().to_owned());
    Ok(CiCheck { id: format!("status:{}", value.number("id")?), name, state, summary, url })
}
