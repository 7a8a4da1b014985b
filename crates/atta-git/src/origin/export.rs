//! Exports a commit's objects for workers.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};
use atta_text::{english, is_hex};
use atta_wire::{CommitId, Fetch, Problem};

use super::repository::Origin;
use crate::git::{Git, finish};
use crate::mirror::{init_bare, lfs_path, shallow_ends};

pub struct Exported {
    /// The shallow history ends at these commits.
    pub shallow: Vec<String>,
    /// The worker's history ended at these commits, and the pack adds their parents.
    pub deepened: Vec<String>,
}

async fn present(git: &Git, commits: &[String]) -> Result<Vec<String>> {
    let missing_objects = git.missing_objects(commits.iter().map(String::as_str)).await?;
    Ok(commits.iter().filter(|commit| !missing_objects.contains(*commit)).cloned().collect())
}

/// Returns the ids of a commit's files and folders. This works in a partial clone without downloading the files.
async fn contents(git: &Git, commit: &CommitId) -> Result<BTreeSet<String>> {
    let entries = git.list(&["ls-tree", "-r", "-t", "-z", commit]).await?;
    let own = entries.iter().filter(|entry| !entry.starts_with("160000"));
    let ids = own.filter_map(|entry| Some(entry.split([' ', '\t']).nth(2)?.to_owned()));
    Ok(ids.chain([git.tree_of(commit).await?]).collect())
}

impl Origin {
    /// Writes a pack for a commit of this repository or of a submodule. It leaves out the objects that the worker has.
    pub async fn export(&self, wanted: &Fetch, sources: &Path, pack: &Path) -> Result<Exported> {
        let commit = &wanted.commit;
        ensure!(wanted.haves.iter().chain(&wanted.shallow).chain([commit]).all(|id| is_hex(id)), "not a commit id");
        let is_own = self.git.commit_of(commit).await.is_some() || !sources.exists();
        let (mut git, shallow) = match is_own {
            true => (self.git.clone(), self.shallow_ends()),
            false => (Git::isolated(sources), shallow_ends(sources)),
        };
        let mut deepened = present(&git, &wanted.shallow).await?;
        deepened.retain(|end| !shallow.contains(end));
        // Git assumes that the worker has the whole history of each commit in `haves`. That is false for a shallow
        // worker.
        let haves = if deepened.is_empty() { present(&git, &wanted.haves).await? } else { Vec::new() };
        let tips = deepened.iter().chain([commit]).map(|tip| format!("{tip}\n"));
        let mut input: String = tips.chain(haves.iter().map(|have| format!("^{have}\n"))).collect();
        let mut args = vec!["pack-objects", "--quiet", "--delta-base-offset", "--stdout"];
        if is_own && self.is_partial() {
            // The worker gets the history that this clone has, and all files of this one commit.
            let list = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin"];
            input = String::from_utf8_lossy(&git.offline().with_input(&list, input.as_bytes()).await?).into_owned();
            let known = match haves.first() {
                Some(have) => contents(&git.offline(), &have.into()).await.unwrap_or_default(),
                None => BTreeSet::new(),
            };
            input.extend(contents(&git, &wanted.commit_id()).await?.difference(&known).map(|id| format!("{id}\n")));
            // Git downloads the missing files while it packs them. They are stored in atta's repository, not in the
            // user's clone.
            init_bare(sources).await?;
            let own = self.common_dir.join("objects").display().to_string().replace('\\', "\\\\").replace('"', "\\\"");
            git = git.env("GIT_OBJECT_DIRECTORY", sources.join("objects"));
            git = git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{own}\""));
        } else {
            args.push("--revs");
        }
        finish(&args, git.command(&args).stdin(Stdio::piped()).stdout(fs::File::create(pack)?), input.as_bytes())
            .await?;
        Ok(Exported { shallow, deepened })
    }

    /// Returns the change from `base` to `head`, as a patch for `git apply`.
    pub async fn diff(&self, base: &CommitId, head: &CommitId, pack: &[u8]) -> Result<Vec<u8>> {
        self.git.unpack(pack).await?;
        self.git.bytes(&["diff-tree", "-r", "-p", "--binary", "--find-renames", "--end-of-options", base, head]).await
    }

    /// Returns the id of each LFS object of a commit, and the path where its content should be.
    pub async fn lfs_objects(&self, commit: &CommitId) -> Result<Vec<(String, PathBuf)>> {
        let listed = self.git.text(&["lfs", "ls-files", "--long", commit]).await?;
        let ids: BTreeSet<&str> =
            listed.lines().filter_map(|line| line.split(' ').next()).filter(|id| id.len() == 64).collect();
        Ok(ids.into_iter().map(|id| (id.to_owned(), lfs_path(&self.common_dir, id))).collect())
    }

    pub(super) async fn fetch_lfs(&self, commit: &CommitId, remote: Option<&str>) -> Result<()> {
        let otherwise = english!("git.lfs_pointers_hint");
        if self.git.try_text(&["lfs", "version"]).await.is_none() {
            return Err(Problem::new(english!("git.no_lfs"), english!("git.no_lfs_hint", otherwise)).into());
        }
        let objects = self.lfs_objects(commit).await?;
        let missing = || objects.iter().find(|(_, file)| !file.exists());
        if let (Some(_), Some(remote)) = (missing(), remote) {
            self.git.try_text(&["lfs", "fetch", remote, commit]).await;
        }
        match missing() {
            Some((id, _)) => Err(Problem::new(
                english!("git.lfs_object_missing", id),
                english!("git.lfs_object_missing_hint", otherwise),
            )
            .into()),
            None => Ok(()),
        }
    }
}
