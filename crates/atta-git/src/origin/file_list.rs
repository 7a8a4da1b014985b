//! Lists the base branch's files, renames and recent changes. The field uses them to map locations to files.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use atta_wire::{BaseFiles, CommitId, Rename};

use super::repository::Origin;
use crate::git::fields;

/// Renames are followed through this many first-parent commits of the base branch.
const RENAME_DEPTH: &str = "--max-count=2000";
const MOST_DELETED: usize = 10_000;
const RECENT: &str = "--since=14.days";

/// Reads a log of renames and deletions.
fn departures(log: Vec<String>) -> (Vec<Rename>, Vec<String>) {
    let (mut renames, mut deleted, mut fields) = (Vec::new(), BTreeSet::new(), log.into_iter());
    while let (Some(status), Some(from)) = (fields.next(), fields.next()) {
        if status.trim_start().starts_with('R') {
            renames.extend(fields.next().map(|to| Rename { from, to }));
        } else if deleted.len() < MOST_DELETED {
            deleted.insert(from);
        }
    }
    (renames, Vec::from_iter(deleted))
}

impl Origin {
    /// Fetches the base branch from the remote, and returns its name and commit. An empty `wanted` means the default
    /// branch.
    pub async fn remote_base(&self, wanted: &str) -> Option<(String, CommitId)> {
        let remote = self.remote().await;
        let asked = self.forge.as_ref().or(remote.as_ref())?;
        let tip = self.remote_tip(asked, remote.as_deref().unwrap_or("origin"), wanted, false, &mut Vec::new()).await?;
        Some((tip.branch, tip.commit))
    }

    /// Returns the commit that a run would start from, or `None` if there is no commit yet. `theirs` is the last result
    /// of `remote_base`.
    pub async fn base_commit(&self, wanted: &str, theirs: Option<(String, CommitId)>) -> Result<Option<CommitId>> {
        let (branch, theirs) = match theirs {
            Some((branch, commit)) => (branch, Some(commit)),
            None if wanted.is_empty() => return Ok(self.git.commit_of("HEAD").await),
            None => (wanted.to_owned(), None),
        };
        Ok(Some(self.choose_base_commit(&branch, theirs, &mut Vec::new()).await?))
    }

    /// Returns the tracked files, and the files that are neither tracked nor ignored.
    pub async fn tracked_and_new(&self) -> Result<(Vec<String>, Vec<String>)> {
        let new = ["ls-files", "-z", "--others", "--exclude-standard"];
        tokio::try_join!(self.tracked(), self.git.list(&new))
    }

    pub async fn tracked(&self) -> Result<Vec<String>> {
        self.git.list(&["ls-files", "-z"]).await
    }

    pub async fn base_files(&self, commit: &CommitId) -> Result<BaseFiles> {
        let log = ["log", "-z", "--format=", "--no-show-signature", "--first-parent", "-m", RENAME_DEPTH];
        // A partial clone would download old files to compare them, and old folders to list them.
        let (is_partial, offline) = (self.is_partial(), self.git.offline());
        let similarity = if is_partial { "-M100%" } else { "-M" };
        let renames = [&log[..], &[similarity, "--diff-filter=RD", "--name-status", commit, "--"]].concat();
        let changed = [&log[..], &[RECENT, "--no-renames", "--name-only", commit, "--"]].concat();
        let (paths, renames, changed) =
            tokio::join!(self.paths(commit), offline.list(&renames), offline.bytes(&changed));
        let (paths, (renames, changed)) = match is_partial {
            true => (paths?, (renames.unwrap_or_default(), changed.unwrap_or_default())),
            false => (paths?, (renames?, changed?)),
        };
        let (renames, deleted) = departures(renames);
        let mut seen = HashSet::new();
        let changed = fields(&changed).filter(|path| seen.insert(*path));
        let changed = changed.map(|path| String::from_utf8_lossy(path).into_owned()).collect();
        Ok(BaseFiles { paths, renames, changed, deleted })
    }
}
