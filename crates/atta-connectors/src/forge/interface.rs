//! What atta needs from a forge.

use async_trait::async_trait;

use super::model::{BranchRules, CiCheck, Comment, GitAccess, NewPull, Pull, Repository, Review, Thread, Topic};
use crate::Result;

/// One repository on a forge. A body that exceeds the forge's limit is cut off at its end.
#[async_trait]
pub trait Forge: Send + Sync {
    /// Returns atta's login. A GitHub App's login is `slug[bot]`.
    async fn me(&self) -> Result<String>;
    /// Returns the name and the address by which the forge knows a commit to be by atta's account.
    async fn author(&self) -> Result<(String, String)>;
    /// Returns the address by which a commit can credit a user without showing their own.
    async fn no_reply_address(&self, login: &str) -> Result<String>;
    async fn repository(&self) -> Result<Repository>;
    /// Set `refresh` after the forge has rejected git's credential. A GitHub App then gets a new token.
    async fn git_access(&self, refresh: bool) -> Result<GitAccess>;
    /// Names the writes to pull requests that the credential may not make. It changes nothing. `branch` must exist.
    async fn missing_permissions(&self, branch: &str) -> Result<Vec<String>>;
    /// Names a missing permission without which runs still work, but do less. It changes nothing.
    async fn missing_extra_permission(&self) -> Result<Option<String>> {
        Ok(None)
    }
    /// The branch need not exist. Returns `None` if atta's account may not read the rules.
    async fn branch_rules(&self, branch: &str) -> Result<Option<BranchRules>>;
    /// Returns false for an unknown user, and `Forbidden` if the forge does not let atta find out.
    async fn may_write(&self, login: &str) -> Result<bool>;

    /// Lists the open pull requests, also those from forks. This is the cheap poll, so `mergeable` is often unknown.
    async fn open_pulls(&self) -> Result<Vec<Pull>>;
    /// Lists up to `most` pull requests in any state, the most recently active first.
    async fn recent_pulls(&self, most: usize) -> Result<Vec<Pull>>;
    /// Finds the pull request from a branch of this repository. It prefers an open one, and otherwise takes the newest.
    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>>;
    async fn pull(&self, number: u64) -> Result<Pull>;
    /// If the branch has an open pull request, returns that one. If the account's plan has no drafts, opens a normal
    /// one.
    async fn open_pull(&self, new: &NewPull) -> Result<Pull>;
    async fn edit_pull(&self, number: u64, title: &str, body: &str, draft: bool) -> Result<()>;

    /// Lists comments oldest first, without system notes and line comments.
    async fn comments(&self, on: Topic) -> Result<Vec<Comment>>;
    async fn comment(&self, on: Topic, body: &str) -> Result<Comment>;
    async fn edit_comment(&self, on: Topic, id: &str, body: &str) -> Result<()>;
    /// Stores a picture where those who may read the topic can see it, and returns the target for a Markdown image. It is
    /// `None` if the forge refuses the picture. The name must be plain ASCII, and differ for each content.
    async fn add_picture(&self, on: Topic, name: &str, bytes: &[u8]) -> Result<Option<String>>;
    /// Deleting a comment that no longer exists is not an error.
    async fn delete_comment(&self, on: Topic, id: &str) -> Result<()>;

    /// Lists the reviews that are submitted and not dismissed, oldest first. A reply to a thread may appear as a review
    /// with no body.
    async fn reviews(&self, number: u64) -> Result<Vec<Review>>;
    async fn threads(&self, number: u64) -> Result<Vec<Thread>>;
    async fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()>;
    /// Returns false if the server cannot resolve threads.
    async fn resolve(&self, number: u64, thread: &Thread) -> Result<bool>;

    /// Returns the latest result of each job. Jobs of the same name in two workflows both appear, with the workflow
    /// after the name. An empty list is not a pass, because CI may not have started. If the commit is the head of
    /// `pull`, the results of CI on its trial merge count too.
    async fn ci(&self, commit: &str, pull: Option<u64>) -> Result<Vec<CiCheck>>;
    /// Returns the end of the job's log if the forge has one, and otherwise the summary.
    async fn ci_log(&self, check: &CiCheck) -> Result<String>;
    /// Returns false if the forge cannot rerun the job, or does not allow atta to. GitHub also reruns the other failed
    /// jobs of the same workflow run.
    async fn rerun(&self, check: &CiCheck) -> Result<bool>;
    async fn branch_head(&self, branch: &str) -> Result<Option<String>>;
}
