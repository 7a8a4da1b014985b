//! Reads past commits, from which an evaluation makes its tasks. It changes nothing in the repository.

use anyhow::{Context, Result};
use atta_wire::CommitId;

use super::repository::Origin;

/// A commit of the base branch. A merge stands for all that it brought in.
pub struct PastCommit {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
    /// The time is in the form of RFC 3339.
    pub committed_at: String,
    pub message: String,
}

fn past_commit(entry: &str) -> Result<PastCommit> {
    let [ids, committed_at, message] = entry.splitn(3, '\n').collect::<Vec<_>>()[..] else {
        anyhow::bail!("git log gave an entry without its parts");
    };
    let mut ids = ids.split_whitespace().map(CommitId::from);
    let id = ids.next().context("git log gave an entry without an id")?;
    Ok(PastCommit { id, parents: ids.collect(), committed_at: committed_at.to_owned(), message: message.to_owned() })
}

impl Origin {
    pub async fn find_commit(&self, name: &str) -> Option<CommitId> {
        self.git.commit_of(name).await
    }

    /// Counts the commits in a commit's history. An ancestor has fewer.
    pub async fn depth(&self, commit: &CommitId) -> Result<u64> {
        Ok(self.git.text(&["rev-list", "--count", commit, "--"]).await?.parse()?)
    }

    pub async fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> bool {
        self.git.is_ancestor(older, newer).await
    }

    async fn log(&self, options: &[&str]) -> Result<Vec<PastCommit>> {
        let log = ["log", "-z", "--no-show-signature", "--no-notes", "--format=%H %P%n%cI%n%B"];
        self.git.list(&[&log, options, &["--"]].concat()).await?.iter().map(|entry| past_commit(entry)).collect()
    }

    /// Returns up to `count` commits from `tip` back along first parents. `since` is in seconds since the Unix epoch.
    pub async fn history(&self, tip: &CommitId, since: i64, count: usize) -> Result<Vec<PastCommit>> {
        self.log(&["--first-parent", &format!("--max-age={since}"), &format!("--max-count={count}"), tip]).await
    }

    /// Returns up to `count` of the commits that a merge brought in, oldest first. Any other commit has none.
    pub async fn merged_by(&self, merge: &PastCommit, count: usize) -> Result<Vec<PastCommit>> {
        let [first, second, ..] = &merge.parents[..] else { return Ok(Vec::new()) };
        self.log(&["--no-merges", "--reverse", &format!("--max-count={count}"), &format!("{first}..{second}")]).await
    }

    pub async fn changed_between(&self, from: &CommitId, to: &CommitId) -> Result<Vec<String>> {
        self.git.list(&["diff-tree", "-r", "-z", "--name-only", "--no-renames", from, to]).await
    }

    /// Returns the changes to some files, as a patch for `git apply`.
    pub async fn patch_of(&self, from: &CommitId, to: &CommitId, paths: &[String]) -> Result<Vec<u8>> {
        let mut args = vec!["diff-tree", "-r", "-p", "--binary", "--no-renames", from, to, "--"];
        args.extend(paths.iter().map(String::as_str));
        self.git.clone().env("GIT_LITERAL_PATHSPECS", "1").bytes(&args).await
    }

    /// Returns true if any text file of the commit has this word.
    pub async fn has_word(&self, commit: &CommitId, word: &str) -> bool {
        self.git.try_text(&["grep", "--quiet", "-I", "-w", "-F", "-e", word, commit, "--"]).await.is_some()
    }
}
