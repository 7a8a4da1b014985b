//! GitHub, GitLab and Gitea (or Forgejo) behind one trait.

mod address;
pub(crate) mod common;
mod gitea;
mod github;
mod gitlab;
mod model;

use std::sync::Arc;

use async_trait::async_trait;

pub use self::address::{Remote, issue_number, probe, recognise};
pub(crate) use self::gitlab::wire::body as without_quick_actions;
pub use self::model::*;
use crate::http::Client;
use crate::{Error, Result, Throttle};

/// One repository. Bodies are cut to the forge's limit, and keep their beginning.
#[async_trait]
pub trait Forge: Send + Sync {
    /// Our login. An App's is `slug[bot]`.
    async fn me(&self) -> Result<String>;
    async fn repository(&self) -> Result<Repository>;
    /// `refresh` after git has been turned away: an App then gets a new token.
    async fn git_access(&self, refresh: bool) -> Result<GitAccess>;
    /// False for an unknown user, and `Forbidden` when the forge will not let us find out.
    async fn may_write(&self, login: &str) -> Result<bool>;

    /// The cheap poll. It includes those from forks, and `mergeable` is often unknown here.
    async fn open_pulls(&self) -> Result<Vec<Pull>>;
    /// Up to `most` in any state, the most recently active first.
    async fn recent_pulls(&self, most: usize) -> Result<Vec<Pull>>;
    /// From this repository's own branch, in any state: an open one first, else the newest.
    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>>;
    async fn pull(&self, number: u64) -> Result<Pull>;
    /// A duplicate gives the existing one. Where the plan has no drafts, it opens a normal one.
    async fn open_pull(&self, new: &NewPull) -> Result<Pull>;
    async fn edit_pull(&self, number: u64, title: &str, body: &str, draft: bool) -> Result<()>;
    /// A pull request's number is `NotFound`.
    async fn issue(&self, number: u64) -> Result<Issue>;

    /// Oldest first, without system notes and line comments.
    async fn comments(&self, on: Topic) -> Result<Vec<Comment>>;
    async fn comment(&self, on: Topic, body: &str) -> Result<Comment>;
    async fn edit_comment(&self, on: Topic, id: &str, body: &str) -> Result<()>;
    /// One that is gone already is no error.
    async fn delete_comment(&self, on: Topic, id: &str) -> Result<()>;

    /// Submitted and not dismissed, oldest first. A reply to a thread may show as a review with no body.
    async fn reviews(&self, number: u64) -> Result<Vec<Review>>;
    async fn threads(&self, number: u64) -> Result<Vec<Thread>>;
    async fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()>;
    /// False where the server has no way to.
    async fn resolve(&self, number: u64, thread: &Thread) -> Result<bool>;

    /// The latest of each job. Namesakes from two workflows both stay, with the workflow after the name.
    /// None at all is not a pass: CI may not have begun.
    async fn ci(&self, commit: &str) -> Result<Vec<CiCheck>>;
    /// The end of the job's log where the forge has one, else its summary.
    async fn ci_log(&self, check: &CiCheck) -> Result<String>;
    /// False when the forge cannot, or will not for us.
    async fn rerun(&self, check: &CiCheck) -> Result<bool>;
    async fn branch_head(&self, branch: &str) -> Result<Option<String>>;
}

/// Checks the settings, and sends nothing yet.
pub fn connect(settings: Settings, throttle: Arc<dyn Throttle>) -> Result<Arc<dyn Forge>> {
    Ok(connect_with_client(&settings, throttle)?.0)
}

/// The tracker shares the client, and so an App's token.
pub(crate) fn connect_with_client(
    settings: &Settings,
    throttle: Arc<dyn Throttle>,
) -> Result<(Arc<dyn Forge>, Arc<Client>)> {
    fn both<F: Forge + 'static>(forge: F, http: fn(&F) -> &Arc<Client>) -> (Arc<dyn Forge>, Arc<Client>) {
        let http = http(&forge).clone();
        (Arc::new(forge), http)
    }
    let Settings { kind, repo, .. } = settings;
    let parts: Vec<_> = repo.split('/').collect();
    if parts.len() < 2
        || (parts.len() > 2 && *kind != Kind::Gitlab)
        || parts.iter().any(|part| matches!(*part, "" | "." | ".."))
    {
        return Err(Error::Refused(format!("the repository {repo:?} is not of the form owner/name")));
    }
    Ok(match (kind, &settings.credential) {
        (Kind::Github, _) => both(github::Github::new(settings, throttle)?, |forge| &forge.http),
        (Kind::Gitlab, Credential::Token(token)) => {
            both(gitlab::Gitlab::new(settings, token, throttle)?, |forge| &forge.http)
        }
        (Kind::Gitea, Credential::Token(token)) => {
            both(gitea::Gitea::new(settings, token, throttle)?, |forge| &forge.http)
        }
        (_, Credential::App { .. }) => return Err(Error::Credential("only GitHub has Apps, so use a token".into())),
    })
}
