//! Gitea's replies, and their conversion to the common model.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::cut;
use crate::forge::common::{self, Identified, WireComment};
use crate::forge::model::{self, CiCheck, CiOrigin, CiState, PullState, Thread, Verdict};
use crate::json::nullable;

const DRAFT: &[&str] = &["WIP:", "[WIP]"];
const REPLY_TO: &str = "\n\n<!-- reply to ";

/// Gitea has no limit, but a proxy in front of it often accepts only a megabyte, and escaping can triple the size.
pub fn body(text: &str) -> &str {
    cut(text, 250_000)
}

/// The API cannot reply to a thread. A comment on the same line appears in the thread, and a marker says which comment
/// it answers.
pub fn reply(text: &str, thread: &str) -> String {
    format!("{}{REPLY_TO}{thread} -->", body(text))
}

pub fn title(text: &str, draft: bool) -> String {
    let prefix = if draft { "WIP: " } else { "" };
    format!("{prefix}{}", common::without_prefixes(&common::title(text), DRAFT))
}

#[derive(Default, Deserialize)]
pub struct User {
    id: i64,
    pub login: String,
}

/// Gitea has no flag for bots. Deleted users have the id -1, and Gitea's own accounts have lower ids.
impl From<User> for model::User {
    fn from(user: User) -> Self {
        Self { login: if user.id == -1 { String::new() } else { user.login }, bot: user.id < -1 }
    }
}

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    html_url: String,
    state: String,
    merged: bool,
    merge_commit_sha: Option<String>,
    /// Older servers show a draft only by the prefix of its title.
    draft: Option<bool>,
    title: String,
    body: String,
    #[serde(deserialize_with = "nullable")]
    user: User,
    head: PullEnd,
    pub base: PullEnd,
    merge_base: String,
    mergeable: bool,
    updated_at: String,
    comments: u64,
    review_comments: Option<u64>,
}

#[derive(Deserialize)]
pub struct PullEnd {
    label: String,
    r#ref: String,
    pub sha: String,
    repo_id: i64,
}

impl Pull {
    pub fn state(&self) -> PullState {
        common::pull_state(&self.state, self.merged)
    }
}

/// This never reports a conflict, because Gitea's `mergeable` is also false for a draft and during its merge test.
impl From<Pull> for model::Pull {
    fn from(pull: Pull) -> Self {
        let (state, title) = (pull.state(), common::without_prefixes(&pull.title, DRAFT));
        let contains_base = !pull.merge_base.is_empty() && pull.merge_base == pull.base.sha;
        // The counts show a second change within the same second.
        let changing = json!([
            pull.updated_at,
            pull.state,
            pull.title,
            pull.body,
            pull.head.sha,
            pull.comments,
            pull.review_comments
        ]);
        Self {
            number: pull.number,
            url: pull.html_url,
            state,
            draft: pull.draft.unwrap_or(title != pull.title),
            title: title.into(),
            body: pull.body,
            author: pull.user.into(),
            // `ref` becomes refs/pull/… once the branch is deleted.
            branch: if pull.head.label.is_empty() { pull.head.r#ref } else { pull.head.label },
            fork: pull.head.repo_id != pull.base.repo_id,
            head: pull.head.sha,
            merge_commit: pull.merge_commit_sha,
            base: pull.base.r#ref,
            mergeable: (state == PullState::Open && (pull.mergeable || contains_base)).then_some(true),
            stamp: common::stamp(&changing),
        }
    }
}

/// A pull request as the list of issues has it.
#[derive(Deserialize)]
pub struct ListedPull {
    pub number: u64,
    pub state: String,
    pub body: String,
}

pub type Comment = WireComment<User>;

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    state: String,
    dismissed: bool,
    #[serde(deserialize_with = "nullable")]
    user: User,
    body: String,
    commit_id: String,
    pub comments_count: u64,
}

impl Review {
    pub fn is_submitted(&self) -> bool {
        !matches!(self.state.as_str(), "PENDING" | "REQUEST_REVIEW")
    }

    /// Returns `None` for a review that is not submitted or was dismissed.
    pub fn standing(self) -> Option<model::Review> {
        let verdict = match self.state.as_str() {
            _ if !self.is_submitted() || self.dismissed => return None,
            "APPROVED" => Verdict::Approved,
            "REQUEST_CHANGES" => Verdict::ChangesRequested,
            _ => Verdict::Commented,
        };
        let (id, commit) = (self.id.to_string(), common::some(Some(self.commit_id)));
        Some(model::Review { id, author: self.user.into(), verdict, body: self.body, commit, at: None })
    }
}

#[derive(Deserialize)]
pub struct LineComment {
    #[serde(flatten)]
    comment: Comment,
    #[serde(flatten)]
    place: Place,
    #[serde(deserialize_with = "nullable")]
    resolver: Option<IgnoredAny>,
}

#[derive(PartialEq, Deserialize)]
struct Place {
    path: String,
    position: i64,
    original_position: i64,
    pull_request_review_id: u64,
}

/// Groups line comments into threads. A reply from the browser has the same place and review as the comment that it
/// answers, and atta's replies have a marker. Any other comment starts a thread, so that a new finding on an old line
/// does not look answered.
pub fn threads(mut comments: Vec<LineComment>) -> Vec<Thread> {
    comments.sort_by_key(|line| line.comment.id);
    let mut threads: Vec<(Thread, Vec<Place>)> = Vec::new();
    for LineComment { comment, place, resolver } in comments {
        let mut comment = model::Comment::from(comment);
        let written = comment.body.clone();
        let marked = written.strip_suffix(" -->").and_then(|text| text.rsplit_once(REPLY_TO));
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
            file: place.path.clone(),
            line: common::line(Some(place.position)),
            resolved: resolver.is_some(),
            review: Some(place.pull_request_review_id.to_string()),
            comments: vec![comment],
        };
        threads.push((thread, vec![place]));
    }
    threads.into_iter().map(|(thread, _)| thread).collect()
}

#[derive(Deserialize)]
pub struct Status {
    pub id: u64,
    status: String,
    context: String,
    description: String,
    target_url: String,
}

impl Status {
    pub fn check(self, commit: &str) -> CiCheck {
        let state = match self.status.as_str() {
            "success" => CiState::Passed,
            // Gitea Actions shows only in the description that a job was cancelled.
            "failure" if self.description == "Has been cancelled" => CiState::Broken,
            "failure" => CiState::Failed,
            "error" => CiState::Broken,
            "warning" | "skipped" => CiState::Skipped,
            _ => CiState::Pending,
        };
        // Gitea Actions puts the event after the job's name.
        let job = self.context.trim_end_matches(" (push)").trim_end_matches(" (pull_request)").to_owned();
        // Gitea's ids start at 1 for each commit.
        let id = format!("{commit}:{}", self.id);
        CiCheck {
            aliases: Vec::from_iter((job != self.context).then(|| job.clone())),
            identity: job,
            summary: self.description,
            url: self.target_url,
            ..CiCheck::new(CiOrigin::StatusOf(commit.into()), id, self.context, state)
        }
    }
}

#[derive(Deserialize)]
pub struct WorkflowRuns {
    #[serde(deserialize_with = "nullable")]
    pub workflow_runs: Vec<Identified>,
}

#[derive(Deserialize)]
pub struct Job {
    pub id: u64,
    pub html_url: String,
}

#[derive(Deserialize)]
pub struct Team {
    pub id: u64,
    permission: String,
    #[serde(deserialize_with = "nullable")]
    units_map: HashMap<String, String>,
}

impl Team {
    pub fn may_write(&self) -> bool {
        matches!(self.permission.as_str(), "owner" | "admin")
            || self.units_map.get("repo.code").is_some_and(|permission| common::can_write(permission))
    }
}
