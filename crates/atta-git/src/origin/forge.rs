//! Fetches from and pushes to the forge's copy of the repository.

use std::time::Duration;

use anyhow::Result;
use atta_text::headline;
use atta_wire::CommitId;

use super::repository::{FETCH, Origin};

const TIMEOUT: Duration = Duration::from_secs(20 * 60);
const HELPER: &str = r#"!f() { printf 'username=%s\npassword=%s\n' "$ATTA_GIT_USER" "$ATTA_GIT_PASSWORD"; }; f"#;

#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    #[error("git could not log in ({0}); check the forge's credential")]
    Credential(String),
    #[error("the forge refused the push ({0}); give atta's account or token the permission")]
    Refused(String),
    /// A proxy whose back end is down gives the same answer.
    #[error("the forge does not know the repository ({0}); check its name, and that atta's account may see it")]
    NotFound(String),
    #[error("the branch is in the merge queue, and takes no push until it has left the queue")]
    Queued,
    #[error("git cannot reach the forge ({0})")]
    Down(String),
    #[error("the branch has moved")]
    Moved,
}

fn classify(printed: &str) -> RemoteError {
    let has = |signs: &[&str]| signs.iter().any(|sign| printed.contains(sign));
    let summary = headline(&printed.split_whitespace().collect::<Vec<_>>().join(" "), 400);
    match () {
        () if has(&["stale info", "cannot lock ref", "failed to update ref"]) => RemoteError::Moved,
        () if has(&["Authentication failed", "could not read Username", "error: 401"]) => {
            RemoteError::Credential(summary)
        }
        () if has(&["queued for merging"]) => RemoteError::Queued,
        () if has(&["remote rejected", "error: 403"]) => RemoteError::Refused(summary),
        () if has(&["not found"]) => RemoteError::NotFound(summary),
        () => RemoteError::Down(summary),
    }
}

impl Origin {
    /// Returns an origin that uses the forge at `url`. The credential is never put in an argument or a file, and is
    /// sent only to that URL.
    pub fn at_forge(&self, url: &str, user: &str, password: &str) -> Self {
        let helper = format!("credential.{url}.helper");
        // The empty value resets the list of helpers, so the user's own helpers cannot store atta's token.
        let git = self.git.clone().set_privately(&helper, "").set_privately(&helper, HELPER);
        let mut git = git.env("GIT_ASKPASS", "").env("ATTA_GIT_USER", user).env("ATTA_GIT_PASSWORD", password);
        if self.is_partial() {
            // Without these settings, a fetch from a plain URL would download every version of every file.
            git = git.set_privately(&format!("remote.{url}.promisor"), "true");
            git = git.set_privately(&format!("remote.{url}.partialCloneFilter"), "blob:none");
        }
        Self {
            git: git.set("http.lowSpeedLimit=1").set("http.lowSpeedTime=120"),
            forge: Some(url.to_owned()),
            ..self.clone()
        }
    }

    pub(super) async fn run_on_forge(&self, args: &[&str]) -> Result<String, RemoteError> {
        let answer = tokio::time::timeout(TIMEOUT, self.git.text(args)).await;
        answer.map_err(|_| RemoteError::Down("no answer".to_owned()))?.map_err(|error| classify(&error.to_string()))
    }

    /// Returns the commit that the branch points to, and fetches it if necessary.
    pub(super) async fn tip(&self, branch: &str) -> Result<Option<CommitId>> {
        let name = format!("refs/heads/{branch}");
        let Some(url) = &self.forge else { return Ok(self.git.commit_of(&name).await) };
        let listed = self.run_on_forge(&["ls-remote", "--", url, &name]).await?;
        let tip = listed
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .find(|(_, own)| *own == name)
            .map(|(commit, _)| CommitId::from(commit));
        if let Some(commit) = &tip {
            self.fetch(branch, commit).await?;
        }
        Ok(tip)
    }

    pub(super) async fn fetch(&self, branch: &str, commit: &CommitId) -> Result<()> {
        self.fetch_by(&format!("refs/heads/{branch}"), commit).await
    }

    /// `name` is a ref that contains the commit, or the commit's id.
    pub(super) async fn fetch_by(&self, name: &str, commit: &CommitId) -> Result<()> {
        if let (Some(url), None) = (&self.forge, self.git.commit_of(commit).await) {
            self.run_on_forge(&[&FETCH[..], &["--", url, name]].concat()).await?;
        }
        Ok(())
    }

    pub(super) async fn push(
        &self,
        url: &str,
        branch: &str,
        options: &[&str],
        commit: &CommitId,
    ) -> Result<(), RemoteError> {
        let push = ["push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--no-recurse-submodules"];
        self.run_on_forge(&[&push, options, &["--", url, &format!("{commit}:refs/heads/{branch}")]].concat())
            .await
            .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_queue_and_a_missing_page_are_not_refusals() {
        let rejected = |why: &str| classify(&format!("remote: error: GH006: {why}\n ! [remote rejected] a -> a"));
        assert!(matches!(rejected("Branches that are queued for merging cannot be updated."), RemoteError::Queued));
        assert!(matches!(rejected("Changes must be made through a pull request."), RemoteError::Refused(_)));
        assert!(matches!(classify("fatal: repository 'http://h/r.git/' not found"), RemoteError::NotFound(_)));
    }
}
