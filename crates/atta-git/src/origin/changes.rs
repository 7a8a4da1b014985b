//! Reads which files past commits have changed, for the field.

use std::collections::BTreeMap;

use anyhow::Result;
use atta_wire::{ChangeSet, CommitId, Rename};

use super::repository::Origin;

const DAY_SECONDS: i64 = 86_400;

/// Parses the log. A commit is a field that starts with `>`, and then a status and its paths for each file.
fn commits(fields: Vec<String>) -> Vec<ChangeSet> {
    let (mut commits, mut fields) = (Vec::<ChangeSet>::new(), fields.into_iter());
    while let Some(field) = fields.next() {
        let status = field.trim_start_matches('\n');
        if let Some(head) = status.strip_prefix('>') {
            let mut parts = head.splitn(3, ' ').map(str::to_owned);
            let [id, at, subject] = [(); 3].map(|()| parts.next().unwrap_or_default());
            commits.push(ChangeSet { id, at: at.parse().unwrap_or_default(), subject, ..ChangeSet::default() });
        } else if let Some(commit) = commits.last_mut().filter(|_| !status.is_empty()) {
            let mut path = fields.next().unwrap_or_default();
            if status.starts_with('R') {
                let from = std::mem::replace(&mut path, fields.next().unwrap_or_default());
                commit.renames.push(Rename { from, to: path.clone() });
            }
            commit.files.extend((!matches!(status, "D" | "R100")).then_some(path));
        }
    }
    commits
}

impl Origin {
    /// Returns at most `most` commits, newest first and without merges. `more` has further arguments of `git log`.
    async fn change_sets(&self, commit: &CommitId, most: usize, more: &[&str]) -> Result<Vec<ChangeSet>> {
        // A partial clone would download old files to compare them.
        let (similarity, most) = (if self.is_partial() { "-M100%" } else { "-M" }, format!("--max-count={most}"));
        let form = ["-z", "--format=>%H %ct %s", "--encoding=UTF-8", "--no-show-signature", "--name-status", "--root"];
        let log = [&["log", "--no-merges", "--no-follow", similarity, &most, commit][..], &form, more].concat();
        Ok(commits(self.git.offline().env("GIT_LITERAL_PATHSPECS", "1").list(&log).await?))
    }

    pub async fn changes(&self, commit: &CommitId, most: usize) -> Result<Vec<ChangeSet>> {
        self.change_sets(commit, most, &["--"]).await
    }

    /// Returns the commits that changed these files, and reached the branch in the `days` up to the time `until`, which
    /// is in seconds. A merged commit can be much older than that.
    pub async fn changes_before(
        &self,
        commit: &CommitId,
        files: &[&str],
        until: i64,
        days: i64,
    ) -> Result<Vec<ChangeSet>> {
        let Some(last) = self.commit_at(commit, until).await else { return Ok(Vec::new()) };
        let earlier = self.commit_at(commit, (until - days * DAY_SECONDS).max(0)).await.map(|id| format!("^{id}"));
        let more = Vec::from_iter(earlier.as_deref().into_iter().chain(["--"]).chain(files.iter().copied()));
        self.change_sets(&last, 100, &more).await
    }

    /// Returns where the branch of `commit` was at the time `until`, if its history reaches back that far.
    pub async fn commit_at(&self, commit: &CommitId, until: i64) -> Option<CommitId> {
        let args = ["rev-list", "-1", "--first-parent", &format!("--min-age={until}"), commit, "--"];
        self.git.offline().try_text(&args).await.filter(|id| !id.is_empty()).map(CommitId::from)
    }

    /// Returns the id of the content of each of these files that the commit has.
    pub async fn blob_ids(&self, commit: &CommitId, paths: Vec<String>) -> Result<BTreeMap<String, String>> {
        Ok(self.git.blobs(commit, paths).await?.into_iter().map(|(path, id, _)| (path, id)).collect())
    }

    /// Returns the id and the content of a file of the commit, unless it has more than `most` bytes.
    pub async fn blob(&self, commit: &CommitId, path: &str, most: u64) -> Result<Option<(String, Vec<u8>)>> {
        let found = self.git.blobs(commit, vec![path.to_owned()]).await?.pop().filter(|(.., size)| *size <= most);
        let Some((_, id, _)) = found else { return Ok(None) };
        Ok(self.git.contents([id.clone()].into_iter()).await?.pop().flatten().map(|content| (id, content)))
    }

    /// Returns the commit that had last changed a line at the time `until`, if the file had such a line then.
    pub async fn line_author(&self, commit: &CommitId, file: &str, line: u64, until: i64) -> Option<String> {
        let (git, then, range) = (self.git.offline(), self.commit_at(commit, until).await?, format!("-L{line},{line}"));
        let blame = git.try_text(&["blame", "--porcelain", "--no-textconv", &range, &then, "--", file]).await?;
        blame.split(' ').next().map(str::to_owned)
    }

    pub async fn paths(&self, commit: &CommitId) -> Result<Vec<String>> {
        self.git.list(&["ls-tree", "-r", "-z", "--name-only", commit]).await
    }

    /// Returns the bytes of each file. A partial clone may lack the files, so there each counts as one byte.
    pub async fn sizes(&self, commit: &CommitId) -> Result<BTreeMap<String, u64>> {
        if self.is_partial() {
            return Ok(self.paths(commit).await?.into_iter().map(|path| (path, 1)).collect());
        }
        let sized = |entry: String| {
            let (facts, path) = entry.split_once('\t')?;
            Some((path.to_owned(), facts.rsplit(' ').next()?.parse().ok()?))
        };
        Ok(self.git.list(&["ls-tree", "-r", "-z", "--long", commit]).await?.into_iter().filter_map(sized).collect())
    }

    pub fn is_shallow(&self) -> bool {
        !self.shallow_ends().is_empty()
    }
}
