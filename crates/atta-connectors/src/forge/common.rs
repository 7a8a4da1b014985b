//! Replies and conversions that several forges share.

use std::collections::BTreeMap;

use atta_config::ForgeKind;
use atta_text::english;
use jiff::Timestamp;
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::{Value, json};

use super::model::{CiCheck, Comment, Pull, PullState, User};
use crate::http::{Client, Method, encode};
use crate::json::nullable;
use crate::{Error, Result, cut};

pub fn encode_path(path: &str) -> String {
    path.split('/').map(encode).collect::<Vec<_>>().join("/")
}

/// Makes a one-line title that every forge accepts, with room for a draft's prefix.
pub fn title(text: &str) -> String {
    text.trim().replace(char::is_control, " ").chars().take(245).collect()
}

pub fn without_prefixes<'a>(title: &'a str, prefixes: &[&str]) -> &'a str {
    let mut title = title.trim_start();
    while let Some(prefix) = prefixes.iter().find(|prefix| cut(title, prefix.len()).eq_ignore_ascii_case(prefix)) {
        title = title[prefix.len()..].trim_start();
    }
    title
}

/// Hashes the fields that show a change. A list and a single read must both have them.
pub fn stamp(fields: &Value) -> String {
    hex::encode(&digest(&SHA256, fields.to_string().as_bytes()).as_ref()[..12])
}

pub fn best_pull(pulls: impl IntoIterator<Item = Pull>, branch: &str) -> Option<Pull> {
    let ours = pulls.into_iter().filter(|pull| pull.branch == branch && !pull.fork);
    // Of several open duplicates, the oldest is the one that stays open.
    ours.max_by_key(|pull| ((pull.state == PullState::Open).then_some(std::cmp::Reverse(pull.number)), pull.number))
}

/// Returns the open pull request that made the forge refuse a new one as a duplicate.
pub fn existing(found: Option<Pull>, refusal: String) -> Result<Pull> {
    found.filter(|pull| pull.state == PullState::Open).ok_or(Error::Refused(refusal))
}

/// Keeps the check with the highest id of each name.
pub fn latest(checks: impl IntoIterator<Item = (u64, CiCheck)>) -> Vec<CiCheck> {
    let mut checks = Vec::from_iter(checks);
    checks.sort_by_key(|(id, _)| *id);
    let by_name: BTreeMap<_, _> = checks.into_iter().map(|(_, check)| (check.name.clone(), check)).collect();
    by_name.into_values().collect()
}

/// A forge gives 0 or null for a comment that is not on a line of the new file.
pub fn line(number: Option<i64>) -> Option<u32> {
    number.filter(|line| *line > 0)?.try_into().ok()
}

/// Treats an empty text as absent.
pub fn some(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

/// The fields that a comment has on every forge. `U` is the forge's form of a user.
#[derive(Deserialize)]
#[serde(bound = "U: Default + Deserialize<'de>")]
pub struct WireComment<U> {
    pub id: u64,
    #[serde(alias = "author", deserialize_with = "nullable")]
    pub user: U,
    pub body: Option<String>,
    pub created_at: Timestamp,
    updated_at: Timestamp,
}

impl<U: Into<User>> From<WireComment<U>> for Comment {
    fn from(comment: WireComment<U>) -> Self {
        Self {
            id: comment.id.to_string(),
            author: comment.user.into(),
            body: comment.body.unwrap_or_default(),
            at: comment.created_at,
            edited: comment.updated_at.duration_since(comment.created_at).as_secs() > 0,
        }
    }
}

pub fn pull_state(state: &str, merged: bool) -> PullState {
    match state {
        _ if merged => PullState::Merged,
        "closed" => PullState::Closed,
        _ => PullState::Open,
    }
}

/// A collaborator's permission on GitHub or Gitea.
#[derive(Deserialize)]
pub struct Permission {
    pub permission: String,
}

pub fn can_write(permission: &str) -> bool {
    matches!(permission, "owner" | "admin" | "maintain" | "write")
}

/// A repository on GitHub or Gitea.
#[derive(Deserialize)]
pub struct WireRepository {
    pub default_branch: String,
    pub permissions: Option<Rights>,
}

#[derive(Deserialize)]
pub struct Rights {
    pub push: bool,
    pub pull: bool,
}

/// The account that has signed in, on GitLab or Gitea.
#[derive(Deserialize)]
pub struct Profile {
    username: String,
    #[serde(alias = "full_name")]
    name: Option<String>,
    email: Option<String>,
    commit_email: Option<String>,
}

impl Profile {
    pub fn author(self) -> (String, String) {
        (some(self.name).unwrap_or(self.username), some(self.commit_email).or(self.email).unwrap_or_default())
    }
}

/// A branch on GitLab or Gitea.
#[derive(Deserialize)]
pub struct Branch {
    pub commit: Identified<String>,
}

/// An object of which only the id is needed.
#[derive(Deserialize)]
pub struct Identified<T = u64> {
    pub id: T,
}

pub fn convert<W: Into<T>, T>(items: impl IntoIterator<Item = W>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}

pub fn host_of(url: &str) -> String {
    url::Url::parse(url).ok().and_then(|url| Some(url.host_str()?.to_owned())).unwrap_or_default()
}

/// Asks for a pull request from a branch into itself, which no forge opens. `ends` are the fields for the two branches.
pub async fn try_pull(
    http: &Client,
    kind: ForgeKind,
    path: &str,
    ends: [&str; 2],
    branch: &str,
) -> Result<Vec<String>> {
    let invalid = json!({ "title": "Permission check", ends[0]: branch, ends[1]: branch });
    let cause = http.forbids(Method::POST, path, &invalid).await?;
    Ok(Vec::from_iter(cause.map(|cause| english!("connector.may_not_open_pull", kind = <&str>::from(kind), cause))))
}
