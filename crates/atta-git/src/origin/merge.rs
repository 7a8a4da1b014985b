//! Merges later changes into a run's work: people's commits on its branch, and new commits on the base branch.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use atta_text::is_hex;
use atta_wire::{Base, Checkpoint, CommitId};

use super::repository::Origin;
use crate::git::fields;
use crate::mirror::commit_tree;

/// A commit, and a pack of its objects that are not in the base.
pub struct Packed(pub Checkpoint, pub Vec<u8>);

#[expect(clippy::large_enum_variant)]
pub enum Adoption {
    Gone,
    Unchanged,
    /// The branch has new commits. `base` is set if people have merged a newer base into it.
    Moved {
        tip: Packed,
        head: Packed,
        base: Option<Box<Base>>,
        conflicts: Vec<String>,
    },
}

impl Origin {
    /// Merges two commits. Returns the tree and the files that have conflicts.
    async fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<(String, Vec<String>)> {
        let args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs];
        let output = self.git.command(&args).output().await?;
        let mut printed = fields(&output.stdout).map(|field| String::from_utf8_lossy(field).into_owned());
        match printed.next() {
            Some(tree) => Ok((tree, printed.collect())),
            None => bail!("git merge-tree: {}", String::from_utf8_lossy(&output.stderr).trim()),
        }
    }

    pub(super) async fn packed(&self, commit: CommitId, base: &Base) -> Result<Packed> {
        let known = base.commit_id();
        let (tree, pack) = tokio::try_join!(self.git.tree_of(&commit), self.git.pack(&commit, &known))?;
        Ok(Packed(Checkpoint { commit: commit.into(), tree, ..Checkpoint::default() }, pack))
    }

    pub(super) async fn moved_base(&self, base: &Base, commit: CommitId, sources: &Path) -> Result<Base> {
        let remote = self.remote().await;
        if base.lfs_content {
            self.fetch_lfs(&commit, remote.as_deref()).await?;
        }
        let (tree, submodules) =
            tokio::try_join!(self.git.tree_of(&commit), self.submodules(&commit, remote.as_deref(), sources))?;
        Ok(Base { commit: commit.into(), tree, submodules, ..base.clone() })
    }

    /// Fetches a run's base again. This clone may have been created after the run started.
    pub async fn fetch_base_again(&self, base: &Base, sources: &Path) -> Result<()> {
        ensure!(is_hex(&base.commit), "not a commit id");
        if self.git.commit_of(&base.commit).await.is_none() {
            self.fetch_default_branch().await;
            self.fetch_by(&base.commit, &base.commit_id()).await?;
        }
        if base.lfs_content || !base.submodules.is_empty() {
            self.fetch_default_branch().await;
            self.moved_base(base, base.commit_id(), sources).await?;
        }
        Ok(())
    }

    /// Returns what is on a branch as a run's work, with the commit of `base` at which the branch left it.
    pub async fn work_on(&self, branch: &str, base: &Base, sources: &Path) -> Result<Option<(Base, Packed)>> {
        let Some(tip) = self.tip(branch).await? else { return Ok(None) };
        let Some(shared) = self.git.try_text(&["merge-base", &tip, &base.commit]).await else { return Ok(None) };
        let base = match shared == base.commit {
            true => base.clone(),
            // The tags of the later commit are not all reachable from this one.
            false => Base { tags: String::new(), ..self.moved_base(base, shared.into(), sources).await? },
        };
        Ok(Some((base.clone(), self.packed(tip, &base).await?)))
    }

    /// Returns true if atta made the commit for a run.
    pub async fn is_by_a_run(&self, commit: &str) -> bool {
        let trailer = ["log", "-1", "--no-show-signature", "--format=%(trailers:key=Atta-Run)", commit, "--"];
        self.git.try_text(&trailer).await.is_some_and(|found| !found.trim().is_empty())
    }

    /// Merges people's commits on `branch` into the work. `published` is the commit that atta last put on the branch.
    pub async fn adopt(
        &self,
        branch: &str,
        base: &Base,
        published: Option<&CommitId>,
        Packed(head, pack): &Packed,
        sources: &Path,
    ) -> Result<Adoption> {
        let Some(tip) = self.tip(branch).await? else { return Ok(Adoption::Gone) };
        if published == Some(&tip) {
            return Ok(Adoption::Unchanged);
        }
        let newest = self.tip(&base.branch).await?.unwrap_or_else(|| base.commit_id());
        let moved = match self.git.try_text(&["merge-base", &tip, &newest]).await.map(CommitId::from) {
            Some(shared)
                if shared != base.commit && shared != tip && self.git.is_ancestor(&base.commit_id(), &shared).await =>
            {
                Some(Box::new(self.moved_base(base, shared, sources).await?))
            }
            _ => None,
        };
        let (base, mut merged, mut conflicts) = (moved.as_deref().unwrap_or(base), tip.clone(), Vec::new());
        let head = head.commit_id();
        if published != Some(&head) && head != tip {
            self.git.unpack(pack).await?;
            let tree;
            (tree, conflicts) = self.merge(&tip, &head).await?;
            let message = self.git.text(&["log", "-1", "--no-show-signature", "--format=%B", &head]).await?;
            merged = commit_tree(&self.git, &tree, &tip, base, &format!("{message}\n")).await?;
        }
        Ok(Adoption::Moved {
            tip: self.packed(tip, base).await?,
            head: self.packed(merged, base).await?,
            base: moved,
            conflicts,
        })
    }

    /// Merges the current base branch into the work. Returns the merge, the new base and the files that have conflicts.
    pub async fn merge_base(
        &self,
        base: &Base,
        published: Option<&CommitId>,
        Packed(head, pack): &Packed,
        sources: &Path,
    ) -> Result<(Packed, Base, Vec<String>)> {
        let newest =
            self.tip(&base.branch).await?.with_context(|| format!("the base branch `{}` is gone", base.branch))?;
        self.git.unpack(pack).await?;
        let head = head.commit_id();
        let (base, (tree, conflicts)) =
            tokio::try_join!(self.moved_base(base, newest.clone(), sources), self.merge(&head, &newest))?;
        let message = format!("Merge {}\n", base.branch);
        let merged = commit_tree(&self.git, &tree, published.unwrap_or(&newest), &base, &message).await?;
        Ok((self.packed(merged, &base).await?, base, conflicts))
    }

    /// Returns true if `head` merges with the base branch at `newest` without conflicts. This makes no call to the
    /// forge's API, so it does not count against the rate limit.
    pub async fn merges_cleanly(
        &self,
        (branch, head): (&str, &CommitId),
        (base, newest): (&str, &CommitId),
    ) -> Result<bool> {
        self.fetch(branch, head).await?;
        self.fetch(base, newest).await?;
        Ok(self.merge(head, newest).await?.1.is_empty())
    }
}
