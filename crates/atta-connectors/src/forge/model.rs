//! The model that all forges are converted to.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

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

/// What the repository's rules demand of a push to one branch by atta's account.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct BranchRules {
    pub requires_signatures: bool,
    pub forbids_push: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    /// The login is empty for a deleted account.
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
    /// The title has no prefix that marks a draft.
    pub title: String,
    pub body: String,
    pub author: User,
    pub branch: String,
    /// If true, the branch is in another repository, so its name says nothing about this repository's branches.
    pub fork: bool,
    /// The id of the branch's latest commit.
    pub head: String,
    /// Once it is merged, the commit that has it in the target branch, if the forge says so.
    pub merge_commit: Option<String>,
    /// The name of the target branch.
    pub base: String,
    /// This is `None` while it is unknown, and false only for a conflict.
    pub mergeable: Option<bool>,
    /// The stamp changes with the pull request, its comments and its reviews, but not with CI or the base. It can miss
    /// an edited comment, a resolved thread, and on GitHub a second change within one second.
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
    /// This is also true for a line comment that Gitea has marked outdated, or that was resolved on GitLab.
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
    /// A forge that does not say which commit was reviewed gives the review's time.
    pub at: Option<Timestamp>,
}

/// A discussion about one line of a file. On GitLab it can be about the whole change, and then has no file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    pub id: String,
    pub file: String,
    pub line: Option<u32>,
    pub resolved: bool,
    /// The id of the review that started the thread.
    pub review: Option<String>,
    pub comments: Vec<Comment>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiState {
    Pending,
    Passed,
    Failed,
    /// The job was cancelled, timed out or never started, so it says nothing about the code.
    Broken,
    /// The job waits for a person to approve or start it.
    Blocked,
    /// The job did not run, or is allowed to fail.
    Skipped,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CiCheck {
    pub origin: CiOrigin,
    /// The id is opaque. It changes with each rerun and each new status.
    pub id: String,
    /// No other check of the commit has this name.
    pub name: String,
    /// Settings and branch rules may also use these names for the check.
    pub aliases: Vec<String>,
    /// The same check on another commit has the same identity, whichever event started it.
    pub identity: String,
    pub state: CiState,
    pub summary: String,
    /// The URL is empty if the job has no page.
    pub url: String,
}

impl CiCheck {
    /// Makes a check that has one name, no summary and no page.
    pub(crate) fn new(origin: CiOrigin, id: String, name: String, state: CiState) -> Self {
        let (aliases, summary, url) = Default::default();
        Self { origin, id, identity: name.clone(), name, aliases, state, summary, url }
    }
}

/// What reported a CI result. This decides where its log is, and whether it can be run again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum CiOrigin {
    /// A job of the forge's own CI. On GitHub it has its workflow run, if atta may read that.
    Job {
        id: u64,
        run: Option<u64>,
    },
    /// A status of this commit. Gitea reports its own jobs only in this way.
    StatusOf(String),
    Other,
}
