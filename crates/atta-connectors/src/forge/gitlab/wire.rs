//! GitLab's JSON in our words.

use serde_json::Value;

use crate::forge::{CiCheck, CiState, Comment, Issue, Pull, PullState, Review, Thread, User, Verdict, common};
use crate::json::Lenient;
use crate::{Result, cut};

const DRAFT: &[&str] = &["Draft:", "[Draft]", "(Draft)"];
pub const DEVELOPER: u64 = 30;

/// A quick action must begin its line, once carriage returns are dropped. Markdown does not show the space.
pub fn body(text: &str) -> String {
    let lines = text.replace('\r', "").replace("\n/", "\n /");
    // GitLab may trim the text first, which would undo a space before the first line.
    let guard = if lines.trim_start().starts_with('/') { "<!-- -->\n " } else { "" };
    cut(&format!("{guard}{lines}"), 1_000_000).into()
}

pub fn title(text: &str, draft: bool) -> String {
    let prefix = if draft { "Draft: " } else { "" };
    format!("{prefix}{}", common::without_prefixes(&common::title(text), DRAFT))
}

fn user(value: &Value) -> User {
    let login = value["username"].text();
    // Authors come without `bot`, but the accounts of access tokens are named by a pattern.
    let parts: Vec<_> = login.split('_').collect();
    let named = matches!(parts[..], ["project" | "group", _, bot, ..] if bot.starts_with("bot"));
    User { login: login.into(), bot: value["bot"] == true || named || login.starts_with("service_account_") }
}

pub fn pull(value: &Value) -> Result<Pull> {
    // The detailed status names only the first obstacle, so a draft's conflict shows in the older fields alone.
    let mergeable = match (value["detailed_merge_status"].text(), value["merge_status"].text()) {
        ("checking" | "unchecked" | "preparing" | "commits_status", _) => None,
        ("mergeable", _) | (_, "can_be_merged") => Some(true),
        ("conflict", _) => Some(false),
        (_, "cannot_be_merged") if value["has_conflicts"] == true => Some(false),
        _ => None,
    };
    Ok(Pull {
        number: value.number("iid")?,
        url: value["web_url"].text().into(),
        state: match value["state"].text() {
            "merged" => PullState::Merged,
            "closed" => PullState::Closed,
            _ => PullState::Open,
        },
        draft: value["draft"] == true || value["work_in_progress"] == true,
        title: common::without_prefixes(value["title"].text(), DRAFT).into(),
        body: value["description"].text().into(),
        author: user(&value["author"]),
        branch: value.need("source_branch")?,
        fork: value["source_project_id"] != value["target_project_id"],
        head: value["sha"].text().into(),
        base: value.need("target_branch")?,
        mergeable,
        stamp: common::stamp(value, &["/updated_at", "/state", "/title", "/description", "/sha", "/user_notes_count"]),
    })
}

pub fn issue(value: &Value) -> Result<Issue> {
    let [url, title, body] = ["web_url", "title", "description"].map(|field| value[field].text().to_owned());
    Ok(Issue {
        number: value.number("iid")?,
        url,
        title,
        body,
        author: user(&value["author"]),
        open: value["state"] != "closed",
    })
}

pub fn comment(note: &Value) -> Result<Comment> {
    common::comment(note, user(&note["author"]))
}

pub fn is_conversation(note: &Value) -> bool {
    note["system"] != true && !matches!(note["type"].text(), "DiffNote" | "LegacyDiffNote")
}

/// GitLab has no reviews as such. Its system notes give each verdict an id, and `approvals` tells which still hold.
pub fn reviews(notes: &[Value], approvals: &Value) -> Vec<Review> {
    let mut standing: Vec<_> = approvals["approved_by"].items().iter().map(|by| user(&by["user"]).login).collect();
    let newest_first = notes.iter().rev().filter(|note| note["system"] == true).filter_map(|note| {
        let author = user(&note["author"]);
        let verdict = match note["body"].text() {
            "requested changes" => Verdict::ChangesRequested,
            "approved this merge request" => {
                standing.swap_remove(standing.iter().position(|login| *login == author.login)?);
                Verdict::Approved
            }
            _ => return None,
        };
        Some(Review { id: note["id"].some()?, author, verdict, body: String::new(), commit: None })
    });
    let mut reviews: Vec<_> = newest_first.collect();
    reviews.reverse();
    reviews
}

pub fn thread(discussion: &Value) -> Result<Option<Thread>> {
    let notes: Vec<_> = discussion["notes"].items().iter().filter(|note| note["system"] != true).collect();
    let Some(position) = notes.first().filter(|note| !is_conversation(note)).map(|note| &note["position"]) else {
        return Ok(None);
    };
    Ok(Some(Thread {
        id: discussion.need("id")?,
        file: position["new_path"].some().or(position["old_path"].some()).unwrap_or_default(),
        line: common::line(&position["new_line"]),
        resolved: notes.iter().all(|note| note["resolved"] == true),
        review: None,
        comments: notes.into_iter().map(comment).collect::<Result<_>>()?,
    }))
}

/// A job, an external status or a whole pipeline, as `kind` says.
pub fn check(kind: &str, value: &Value) -> Result<CiCheck> {
    let reason = value["failure_reason"].text();
    let state = match value["status"].text() {
        "success" => CiState::Passed,
        "skipped" => CiState::Skipped,
        "failed" | "canceled" | "manual" if value["allow_failure"] == true => CiState::Skipped,
        "failed" if matches!(reason, "" | "script_failure" | "unknown_failure") => CiState::Failed,
        "failed" | "canceled" => CiState::Broken,
        "manual" => CiState::Blocked,
        _ => CiState::Pending,
    };
    Ok(CiCheck {
        id: format!("{kind}:{}", value.number("id")?),
        name: value["name"].some().filter(|_| kind != "pipeline").unwrap_or(kind.into()),
        state,
        summary: value["description"].some().unwrap_or(reason.replace('_', " ")),
        url: value["web_url"].some().or(value["target_url"].some()).unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_job_that_may_fail_neither_fails_nor_blocks() {
        let state = |status, allowed| {
            check("job", &json!({ "id": 1, "status": status, "allow_failure": allowed })).unwrap().state
        };
        assert_eq!([state("failed", true), state("manual", true)], [CiState::Skipped; 2]);
        assert_eq!(
            [state("failed", false), state("manual", false), state("dozing", false)],
            [CiState::Failed, CiState::Blocked, CiState::Pending]
        );
    }

    #[test]
    fn a_forks_branch_of_the_same_name_is_not_ours_and_an_open_one_comes_first() {
        let request = |number, project, state| {
            let request = json!({
                "iid": number, "state": state, "source_branch": "work", "target_branch": "main",
                "source_project_id": project, "target_project_id": 1, "author": null,
            });
            pull(&request).unwrap()
        };
        let found =
            common::best_pull([request(3, 2, "opened"), request(2, 1, "closed"), request(1, 1, "opened")], "work");
        assert_eq!(found.unwrap().number, 1);
    }

    #[test]
    fn an_approval_that_was_taken_back_is_no_review() {
        let note = |id, by| {
            json!({
                "id": id, "system": true, "body": "approved this merge request", "author": { "username": by },
            })
        };
        let standing = reviews(
            &[note(1, "ann"), note(2, "bob"), note(3, "ann")],
            &json!({ "approved_by": [{ "user": { "username": "ann" } }] }),
        );
        assert_eq!(standing.iter().map(|review| &review.id).collect::<Vec<_>>(), ["3"]);
    }
}
