//! The replies of GitHub's REST API, and their conversion to the common model.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::cut;
use crate::forge::common::{self, WireComment, some};
use crate::forge::model::{self, Verdict};
use crate::json::nullable;

/// GitHub's limit is 65,536 characters, and it does not say how it counts them.
pub fn body(text: &str) -> &str {
    cut(text, 60_000)
}

#[derive(Default, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(alias = "__typename")]
    r#type: String,
}

impl From<User> for model::User {
    fn from(User { mut login, r#type }: User) -> Self {
        // GraphQL leaves out a bot's suffix, and a person may have the same name without it.
        if r#type == "Bot" && !login.ends_with("[bot]") {
            login += "[bot]";
        }
        Self { bot: login.ends_with("[bot]"), login }
    }
}

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    pub node_id: String,
    html_url: String,
    pub state: String,
    #[serde(deserialize_with = "nullable")]
    merged_at: Option<String>,
    pub draft: Option<bool>,
    title: String,
    #[serde(deserialize_with = "nullable")]
    body: Option<String>,
    #[serde(deserialize_with = "nullable")]
    user: User,
    head: PullEnd,
    base: PullEnd,
    updated_at: String,
    merge_commit_sha: Option<String>,
    // A list does not have these three.
    merged: Option<bool>,
    mergeable: Option<bool>,
    mergeable_state: Option<String>,
}

#[derive(Deserialize)]
struct PullEnd {
    r#ref: String,
    sha: String,
    /// This is null after a fork was deleted.
    #[serde(deserialize_with = "nullable")]
    repo: Option<Named>,
}

#[derive(PartialEq, Deserialize)]
struct Named {
    full_name: String,
}

impl From<Pull> for model::Pull {
    fn from(pull: Pull) -> Self {
        let conflicts = some(pull.mergeable_state).is_none_or(|state| state == "dirty");
        let changing =
            json!([pull.updated_at, pull.state, pull.draft, pull.title, pull.body, pull.head.sha, pull.base.r#ref]);
        Self {
            number: pull.number,
            url: pull.html_url,
            state: common::pull_state(&pull.state, pull.merged == Some(true) || pull.merged_at.is_some()),
            draft: pull.draft == Some(true),
            title: pull.title,
            body: pull.body.unwrap_or_default(),
            author: pull.user.into(),
            branch: pull.head.r#ref,
            fork: pull.head.repo != pull.base.repo,
            head: pull.head.sha,
            // Before the merge, this is a trial merge.
            merge_commit: pull.merge_commit_sha.filter(|_| pull.merged_at.is_some()),
            base: pull.base.r#ref,
            mergeable: pull.mergeable.filter(|mergeable| *mergeable || conflicts),
            stamp: common::stamp(&changing),
        }
    }
}

pub type Comment = WireComment<User>;

#[derive(Deserialize)]
pub struct Review {
    id: u64,
    state: String,
    #[serde(deserialize_with = "nullable")]
    user: User,
    #[serde(deserialize_with = "nullable")]
    body: String,
    #[serde(deserialize_with = "nullable")]
    commit_id: Option<String>,
}

impl Review {
    /// Returns `None` for a review that is not submitted or was dismissed.
    pub fn standing(self) -> Option<model::Review> {
        let verdict = match self.state.to_uppercase().as_str() {
            "PENDING" | "DISMISSED" => return None,
            "APPROVED" => Verdict::Approved,
            "CHANGES_REQUESTED" => Verdict::ChangesRequested,
            _ => Verdict::Commented,
        };
        let (id, commit) = (self.id.to_string(), some(self.commit_id));
        Some(model::Review { id, author: self.user.into(), verdict, body: self.body, commit, at: None })
    }
}

#[derive(Deserialize)]
pub struct GitRef {
    pub object: GitObject,
}

#[derive(Deserialize)]
pub struct GitObject {
    pub sha: String,
}

#[derive(Deserialize)]
pub struct Installation {
    pub id: u64,
    pub app_slug: String,
    pub permissions: AppPermissions,
}

#[derive(Deserialize)]
pub struct AppPermissions {
    pub contents: Option<String>,
}

#[derive(Deserialize)]
pub struct AppToken {
    pub token: String,
    pub expires_at: Timestamp,
}
