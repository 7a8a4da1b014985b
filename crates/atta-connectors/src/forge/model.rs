//! What all forges have in common.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Github,
    Gitlab,
    Gitea,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub kind: Kind,
    /// The web root, with its sub-path if it has one.
    pub url: String,
    /// The root of the REST API, where it is not in the usual place.
    pub api_url: Option<String>,
    /// Such as `team/shop`. GitLab's may nest.
    pub repo: String,
    pub credential: Credential,
}

#[derive(Clone)]
pub enum Credential {
    Token(String),
    /// A GitHub App's id or client id, and its key as PKCS#1 or PKCS#8.
    App {
        id: String,
        private_key_pem: String,
    },
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Token(_) => f.write_str("Token(..)"),
            Self::App { id, .. } => f.debug_struct("App").field("id", id).finish_non_exhaustive(),
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct GitAccess {
    pub url: String,
    pub user: String,
    pub password: String,
}

impl fmt::Debug for GitAccess {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("GitAccess").field("url", &self.url).field("user", &self.user).finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    pub default_branch: String,
    pub can_push: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    /// Empty for an account that is gone.
    pub login: String,
    pub bot: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub draft: bool,
    /// Without the prefix that makes it a draft.
    pub title: String,
    pub body: String,
    pub author: User,
    pub branch: String,
    /// The branch is another repository's, so its name says nothing about ours.
    pub fork: bool,
    /// A commit.
    pub head: String,
    /// A branch.
    pub base: String,
    /// `None` while unknown. False only for a conflict.
    pub mergeable: Option<bool>,
    /// Changes with the pull request, its comments and its reviews, but not with CI or the base. It can miss an
    /// edited comment, a resolved thread, and on GitHub a second change within one second.
    pub stamp: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewPull {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: User,
    pub open: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Issue(u64),
    Pull(u64),
}

impl Topic {
    pub fn number(self) -> u64 {
        let (Self::Issue(number) | Self::Pull(number)) = self;
        number
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    pub id: String,
    pub author: User,
    pub body: String,
    pub at: Timestamp,
    /// Also true for a line comment that Gitea has marked outdated, or that was resolved on GitLab.
    pub edited: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approved,
    ChangesRequested,
    Commented,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    pub id: String,
    pub author: User,
    pub verdict: Verdict,
    pub body: String,
    pub commit: Option<String>,
}

/// A discussion of a line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    pub id: String,
    pub file: String,
    pub line: Option<u32>,
    pub resolved: bool,
    /// The review that began it.
    pub review: Option<String>,
    pub comments: Vec<Comment>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiState {
    Pending,
    Passed,
    Failed,
    /// Cancelled, timed out or never started: no verdict on the code.
    Broken,
    /// It waits for a person to approve or start it.
    Blocked,
    /// Not run, or allowed to fail.
    Skipped,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CiCheck {
    /// Opaque. It changes with each rerun or new status.
    pub id: String,
    pub name: String,
    pub state: CiState,
    pub summary: String,
    /// Empty when there is none.
    pub url: String,
}
