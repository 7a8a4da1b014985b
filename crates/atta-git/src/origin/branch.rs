//! Updates a run's branch. The branch only moves forward, from the commit that atta last saw on it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use atta_sandbox::durable;
use atta_text::{decode_lossy, english};
use atta_wire::{CommitId, Concern};

use super::forge::RemoteError;
use super::repository::Origin;
use crate::screen::{Screen, ScreenResult};

const BRANCH_PREFIX: &str = "atta/";
/// With these limits, the diffs fit into one comment.
const MOST_DIFFS: usize = 5;
const DIFF_BYTES: usize = 6000;

pub enum Publication {
    /// The commit is on this branch. If the run's branch is checked out, this is a new branch with a number added.
    Done(String),
    /// Someone else has moved the branch.
    Moved,
}

impl Origin {
    /// Screens the changes that `commit` adds to the `known` commits.
    pub async fn screen(
        &self,
        screen: &Screen<'_>,
        known: &[CommitId],
        commit: &CommitId,
        pack: &[u8],
    ) -> Result<ScreenResult> {
        self.git.unpack(pack).await?;
        let mut range = vec!["log", "--no-show-signature", "--format=%B", commit, "--not"];
        range.extend(known.iter().map(CommitId::as_str));
        let (mut findings, messages) =
            tokio::try_join!(screen.inspect(&self.git, known, commit), self.git.text(&range))?;
        if screen.secrets.mask(&messages) != messages {
            findings.leaks = english!("git.secret_in_message");
        }
        Ok(findings)
    }

    /// Adds what the change does to the first files of these concerns, so that a person sees what they approve.
    pub async fn add_diffs(
        &self,
        screen: &Screen<'_>,
        concerns: &mut [Concern],
        [from, to]: [&CommitId; 2],
    ) -> Result<()> {
        let git = self.git.clone().env("GIT_LITERAL_PATHSPECS", "1");
        for concern in concerns.iter_mut().filter(|concern| !concern.path.is_empty()).take(MOST_DIFFS) {
            let diff = git.bytes(&["diff-tree", "-r", "-p", "--no-renames", from, to, "--", &concern.path]).await?;
            let diff = screen.secrets.mask(&decode_lossy(&diff)).into_owned();
            let shown = &diff[..diff.floor_char_boundary(DIFF_BYTES)];
            concern.diff = english!("screen.diff", shown = shown.trim_end(), is_cut = shown.len() < diff.len());
        }
        Ok(())
    }

    /// Puts a screened commit on the branch. The call is idempotent.
    pub async fn publish(
        &self,
        branch: &str,
        base: &CommitId,
        expected: Option<&CommitId>,
        commit: &CommitId,
    ) -> Result<Publication> {
        ensure!(self.forge.is_some() || branch.starts_with(BRANCH_PREFIX), "`{branch}` is not one of atta's branches");
        let tip = self.tip(branch).await?;
        if tip.as_ref() == Some(commit) {
            return Ok(Publication::Done(branch.to_owned()));
        }
        if tip.as_ref() != expected && tip.is_some() {
            return Ok(Publication::Moved);
        }
        // The pack comes from a worker and is not trusted. It must be complete, and must contain the branch's commits.
        let added =
            ["rev-list", "--no-object-names", "--objects", commit, "--not", base].into_iter().chain(tip.as_deref());
        let added = self.git.bytes(&added.chain(["--"]).collect::<Vec<_>>()).await?;
        let (mut name, mut old) = (branch.to_owned(), tip.unwrap_or_default());
        ensure!(
            old.is_empty() || self.git.is_ancestor(&old, commit).await,
            "the new commit does not contain what is on `{branch}`"
        );
        if let Some(url) = &self.forge {
            // The push succeeds only if the branch is at `old`. If `old` is empty, the branch must not exist.
            let lease = format!("--force-with-lease=refs/heads/{branch}:{old}");
            return match self.push(url, branch, &[&lease], commit).await {
                Err(RemoteError::Moved) => Ok(Publication::Moved),
                pushed => Ok(pushed.map(|()| Publication::Done(name))?),
            };
        }
        // If a checked-out branch were moved, that checkout would appear to revert the change.
        if !old.is_empty() && self.is_checked_out(branch).await? {
            for number in 2.. {
                (name, old) = (format!("{branch}-{number}"), CommitId::default());
                match self.tip(&name).await? {
                    Some(tip) if tip == *commit => return Ok(Publication::Done(name)),
                    Some(_) => {}
                    None => break,
                }
            }
        }
        // Git syncs a file's content, but not its name. The objects must be there before the ref that leads to them.
        let ids = String::from_utf8_lossy(&added).into_owned();
        let folders = BTreeSet::from_iter(ids.lines().filter_map(|id| Some(format!("objects/{}", id.get(..2)?))));
        self.sync_folders(folders.iter().map(Path::new).chain([Path::new("objects")]))?;
        let reference = format!("refs/heads/{name}");
        self.git.bytes(&["update-ref", "-m", "atta", &reference, commit, &old]).await?;
        self.sync_folders(Path::new(&reference).ancestors().skip(1).chain([Path::new("reftable")]))?;
        ensure!(
            self.tip(&name).await?.as_ref() == Some(commit),
            "`{name}` does not point to the commit that was written to it"
        );
        Ok(Publication::Done(name))
    }

    fn sync_folders<'a>(&self, folders: impl Iterator<Item = &'a Path>) -> std::io::Result<()> {
        folders
            .map(|name| self.common_dir.join(name))
            .filter(|path| path.is_dir())
            .try_for_each(|path| durable::sync(&path))
    }

    async fn is_checked_out(&self, branch: &str) -> Result<bool> {
        Ok(self
            .git
            .list(&["worktree", "list", "--porcelain", "-z"])
            .await?
            .contains(&format!("branch refs/heads/{branch}")))
    }

    pub async fn is_at(&self, branch: &str, commit: &CommitId) -> Result<bool> {
        Ok(self.tip(branch).await?.as_ref() == Some(commit))
    }

    /// Returns true if `former` has commits that are not on `branch`.
    pub async fn is_ahead(&self, former: &str, branch: &str) -> bool {
        match (self.tip(former).await, self.tip(branch).await) {
            (Ok(Some(former)), Ok(Some(tip))) => !self.git.is_ancestor(&former, &tip).await,
            _ => false,
        }
    }
}
