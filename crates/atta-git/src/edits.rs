//! Finds and undoes the changes that a formatter or a check made in a checkout.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_sandbox::files::remove;

use crate::checkout::Checkout;
use crate::git::{Git, joined, paths};

const CHANGED: [&str; 5] = ["diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=all"];
/// More paths might not fit on a command line.
const MAX_DIFF_PATHS: usize = 100;

impl Checkout {
    /// Returns those of `files` that a command has changed or deleted.
    pub async fn rewritten(&self, mut files: Vec<String>) -> Result<Vec<String>> {
        // With paths, git does not look at the rest of the checkout. A name that was not UTF-8 would match nothing.
        let can_name = files.len() <= MAX_DIFF_PATHS && !files.concat().contains(char::REPLACEMENT_CHARACTER);
        let paths = files.iter().filter(|_| can_name).map(String::as_str);
        let args: Vec<&str> = CHANGED.into_iter().chain(["--"]).chain(paths).collect();
        let git = self.git.clone().set("core.fileMode=false").env("GIT_LITERAL_PATHSPECS", "1");
        let changed = BTreeSet::from_iter(git.list(&args).await?);
        files.retain(|file| changed.contains(file));
        Ok(files)
    }

    /// Returns the diff of these tracked files.
    pub async fn diff_of(&self, files: &[String]) -> Result<Vec<u8>> {
        let files = files.iter().take(MAX_DIFF_PATHS).map(String::as_str);
        let args: Vec<&str> = ["diff", "--no-renames", "--"].into_iter().chain(files).collect();
        self.git.clone().env("GIT_LITERAL_PATHSPECS", "1").bytes(&args).await
    }

    /// Lists all files that were changed, deleted or added, except ignored files.
    pub async fn edited(&self) -> Result<BTreeSet<PathBuf>> {
        let mut edited = BTreeSet::new();
        for (git, place) in self.repositories() {
            let (changed, added) = tokio::try_join!(git.bytes(&CHANGED), self.untracked(&git))?;
            edited.extend(paths(&changed).chain(added).map(|path| place.join(path)));
        }
        Ok(edited)
    }

    /// Undoes the edits to all files except those in `kept`.
    pub async fn undo_all_but(&self, kept: &BTreeSet<PathBuf>) -> Result<()> {
        for (git, place) in self.repositories() {
            let (changed, added) = tokio::try_join!(git.bytes(&CHANGED), self.untracked(&git))?;
            let is_other = |path: &PathBuf| !kept.contains(&place.join(path));
            added.into_iter().filter(is_other).try_for_each(|path| remove(&self.path().join(place).join(path)))?;
            let changed: Vec<PathBuf> = paths(&changed).filter(is_other).collect();
            if !changed.is_empty() {
                git.with_input(&["checkout-index", "--force", "-u", "-z", "--stdin"], &joined(&changed)).await?;
            }
        }
        Ok(())
    }

    /// Returns the checkout's own repository, and each submodule whose path is still a real folder.
    fn repositories(&self) -> Vec<(Git, &Path)> {
        let is_there = |path: &str| atta_sandbox::files::inside(self.path(), &format!("{path}/.git")).is_some();
        let submodules = self.base.submodules.iter().enumerate().filter(|(_, own)| is_there(&own.path));
        let submodules = submodules.map(|(index, own)| (self.submodule(index), Path::new(&own.path)));
        [(self.git.clone(), Path::new(""))].into_iter().chain(submodules).collect()
    }
}
