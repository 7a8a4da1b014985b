//! Gitea's JSON in our words.

use serde_json::Value;

use crate::forge::{CiCheck, CiState, Comment, Pull, PullState, Review, Thread, User, Verdict, common};
use crate::json::Lenient;
use crate::{Result, cut};

const DRAFT: &[&str] = &["WIP:", "[WIP]"];
const REPLY_TO: &str = "\n\n<!-- reply to ";

/// Gitea sets no limit, but a proxy before it often takes only a megabyte, and escapes can triple the size.
pub fn body(text: &str) -> &str {
    cut(text, 250_000)
}

/// The API cannot add to a thread. A comment on the same line shows in it, and the mark says which it answers.
pub fn reply(text: &str, thread: &str) -> String {
    format!("{}{REPLY_TO}{thread} -->", body(text))
}

pub fn title(text: &str, draft: bool) -> String {
    let prefix = if draft { "WIP: " } else { "" };
    format!("{prefix}{}", common::without_prefixes(&common::title(text), DRAFT))
}

/// Gitea marks no account as a bot. Its own have ids below that of the ghost of deleted users, which is -1.
pub fn user(value: &Value) -> User {
    let id = value["id"].as_i64().unwrap_or_default();
    User { login: if id == -1 { "" } else { value["login"].text() }.into(), bot: id < -1 }
}

/// `mergeable` is false for a draft, and while it is being worked out, so this never reports a conflict.
pub fn pull(value: &Value) -> Result<Pull> {
    let (head, base, state) = (&value["head"], &value["base"], common::pull_state(value));
    let title = common::without_prefixes(value["title"].text(), DRAFT);
    let holds_base = value["merge_base"].some().is_some_and(|commit| base["sha"] == commit);
    Ok(Pull {
        number: value.number("number")?,
        url: value["html_url"].text().into(),
        state,
        draft: value["draft"].as_bool().unwrap_or(title != value["title"].text()),
        title: title.into(),
        body: value["body"].text().into(),
        author: user(&value["user"]),
        // `ref` becomes refs/pull/… once the branch is deleted.
        branch: head["label"].some().unwrap_or(head["ref"].text().into()),
        fork: head["repo_id"] != base["repo_id"],
        head: head["sha"].text().into(),
        base: base.need("ref")?,
        mergeable: (state == PullState::Open && (value["mergeable"] == true || holds_base)).then_some(true),
        // The counts tell changes within one second apart.
        stamp: common::stamp(
            value,
            &["/updated_at", "/state", "/title", "/body", "/head/sha", "/comments", "/review_comments"],
        ),
    })
}

pub fn comment(value: &Value) -> Result<Comment> {
    common::comment(value, user(&value["user"]))
}

pub fn is_submitted(review: &Value) -> bool {
    !matches!(review["state"].text(), "PENDING" | "REQUEST_REVIEW")
}

pub fn review(value: &Value) -> Option<Review> {
    let verdict = match value["state"].text() {
        _ if !is_submitted(value) || value["dismissed"] == true => return None,
        "APPROVED" => Verdict::Approved,
        "REQUEST_CHANGES" => Verdict::ChangesRequested,
        _ => Verdict::Commented,
    };
    let (author, body) = (user(&value["user"]), value["body"].text().into());
    Some(Review { id: value["id"].some()?, author, verdict, body, commit: value["commit_id"].some() })
}

/// A reply made in the browser has the place and the review of what it answers. Ours have a mark.
/// Any other comment begins a thread, so that a new finding on an old line does not pass for an answered one.
pub fn threads(mut comments: Vec<Value>) -> Result<Vec<Thread>> {
    comments.sort_by_key(|comment| comment["id"].as_u64());
    let mut threads: Vec<(Thread, Vec<_>)> = Vec::new();
    for value in &comments {
        let place = ["path", "position", "original_position", "pull_request_review_id"].map(|field| &value[field]);
        let mut comment = comment(value)?;
        let marked = value["body"].text().strip_suffix(" -->").and_then(|text| text.rsplit_once(REPLY_TO));
        if let Some((text, _)) = marked {
            comment.body = text.into();
        }
        let answered = threads
            .iter_mut()
            .find(|(thread, places)| marked.map_or(places.contains(&place), |(_, id)| id == thread.id));
        if let Some((thread, places)) = answered {
            thread.comments.push(comment);
            places.push(place);
            continue;
        }
        let thread = Thread {
            id: comment.id.clone(),
            file: value["path"].text().into(),
            line: common::line(&value["position"]),
            resolved: value["resolver"].is_object(),
            review: value["pull_request_review_id"].some(),
            comments: vec![comment],
        };
        threads.push((thread, vec![place]));
    }
    Ok(threads.into_iter().map(|(thread, _)| thread).collect())
}

pub fn status(commit: &str, value: &Value) -> Result<CiCheck> {
    let [name, summary, url] = ["context", "description", "target_url"].map(|field| value[field].text().to_owned());
    let state = match value["status"].text() {
        "success" => CiState::Passed,
        // Gitea Actions tells a cancelled job from a failed one only in words.
        "failure" if summary == "Has been cancelled" => CiState::Broken,
        "failure" => CiState::Failed,
        "error" => CiState::Broken,
        "warning" | "skipped" => CiState::Skipped,
        _ => CiState::Pending,
    };
    // Ids count from one for each commit.
    Ok(CiCheck { id: format!("{commit}:{}", value.number("id")?), name, state, summary, url })
}

pub fn team_writes(team: &Value) -> bool {
    matches!(team["permission"].text(), "owner" | "admin") || common::can_write(&team["units_map"]["repo.code"])
}
