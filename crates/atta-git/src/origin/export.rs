//! Hands a commit's objects to workers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};
use atta_flow::text::is_hex;
use atta_wire::Problem;

use super::Origin;
use crate::git::{Git, finish};
use crate::mirror::lfs_path;

impl Origin {
    /// Writes a pack of `commit`, of this repository or of a submodule, less what `haves` hold.
    /// Gives the commits at which a shallow history ends.
    pub async fn export(&self, commit: &str, haves: &[String], sources: &Path, pack: &Path) -> Result<Vec<String>> {
        ensure!(haves.iter().map(String::as_str).chain([commit]).all(is_hex), "not a commit id");
        let (git, dir) = match self.git.commit_of(commit).await {
            None if sources.exists() => (Git::sealed(sources), sources),
            _ => (self.git.clone(), self.common_dir.as_path()),
        };
        let asked: String = haves.iter().map(|have| format!("{have}\n")).collect();
        let known = git.feed(&["cat-file", "--batch-check=^%(objectname)"], asked.as_bytes()).await?;
        let known = String::from_utf8_lossy(&known);
        let revisions: String = known
            .lines()
            .filter(|line| line.starts_with('^'))
            .chain([commit])
            .map(|line| format!("{line}\n"))
            .collect();
        let args = ["pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout"];
        finish(&args, git.command(&args).stdin(Stdio::piped()).stdout(fs::File::create(pack)?), revisions.as_bytes())
            .await?;
        Ok(fs::read_to_string(dir.join("shallow")).unwrap_or_default().lines().map(str::to_owned).collect())
    }

    /// The change from `base` to `head`, in a form that `git apply` takes.
    pub async fn diff(&self, base: &str, head: &str, pack: &[u8]) -> Result<Vec<u8>> {
        self.git.unpack(pack).await?;
        self.git.bytes(&["diff-tree", "-r", "-p", "--binary", "--find-renames", "--end-of-options", base, head]).await
    }

    /// Each LFS object of a commit, by id, with the file that should hold it.
    pub async fn lfs_objects(&self, commit: &str) -> Result<Vec<(String, PathBuf)>> {
        let listed = self.git.text(&["lfs", "ls-files", "--long", commit]).await?;
        let ids: std::collections::BTreeSet<&str> =
            listed.lines().filter_map(|line| line.split(' ').next()).filter(|id| id.len() == 64).collect();
        Ok(ids.into_iter().map(|id| (id.to_owned(), lfs_path(&self.common_dir, id))).collect())
    }

    pub(super) async fn fetch_lfs(&self, commit: &str, remote: Option<&str>) -> Result<()> {
        let otherwise = r#"or set lfs = "pointers" under [git]"#;
        if self.git.probe(&["lfs", "version"]).await.is_none() {
            return Err(Problem::new(
                "LFS content is wanted, but git-lfs is not installed",
                format!("install it, {otherwise}"),
            )
            .into());
        }
        let objects = self.lfs_objects(commit).await?;
        let missing = || objects.iter().find(|(_, file)| !file.exists());
        if let (Some(_), Some(remote)) = (missing(), remote) {
            self.git.probe(&["lfs", "fetch", remote, commit]).await;
        }
        match missing() {
            Some((id, _)) => Err(Problem::new(
                format!("LFS object {id} cannot be fetched"),
                format!("see that `git lfs fetch` works, {otherwise}"),
            )
            .into()),
            None => Ok(()),
        }
    }
}
