//! Turns what an agent left in a checkout into a tree, within the role's write scope.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_flow::text::some_of;

use crate::checkout::Checkout;
use crate::git::fields;
use crate::warm::remove;

/// For the changed files of one step together, and for the diff of a whole run.
pub const MAX_DIFF_BYTES: u64 = 20 << 20;

#[derive(Default)]
pub struct Changes {
    /// `None` when nothing was kept.
    pub tree: Option<String>,
    pub notes: Vec<String>,
    /// The largest of the new files, when they come to too much. Then nothing is kept.
    pub oversized: Option<String>,
}

pub(crate) fn paths(listed: &[u8]) -> impl Iterator<Item = PathBuf> {
    fields(listed).map(|path| PathBuf::from(OsStr::from_bytes(path)))
}

fn joined<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}

impl Checkout {
    pub async fn snapshot(&self, may_write: impl Fn(&str) -> bool) -> Result<Changes> {
        let tracked = self.git.bytes(&["diff", "-z", "--name-status", "--no-renames", "--ignore-submodules=all"]);
        let (tracked, added) = tokio::try_join!(tracked, self.added())?;
        let (mut deleted, mut written) = (BTreeSet::new(), BTreeSet::from_iter(added.iter().cloned()));
        for pair in paths(&tracked).collect::<Vec<_>>().chunks_exact(2) {
            if pair[0] == Path::new("D") { &mut deleted } else { &mut written }.insert(pair[1].clone());
        }
        let mut changes = Changes::default();
        let mut discard = |why: &str, paths: Vec<PathBuf>| {
            if !paths.is_empty() {
                let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
                changes.notes.push(format!("discarded changes {why}: {}", some_of(&names)));
            }
        };
        let forbidden = |path: &PathBuf| !may_write(&path.to_string_lossy());
        discard(
            "that this role may not make",
            written.extract_if(.., forbidden).chain(deleted.extract_if(.., forbidden)).collect(),
        );
        let in_lfs = self.in_lfs(&written).await?;
        discard("to files that belong in Git LFS", written.extract_if(.., |path| in_lfs.contains(path)).collect());
        discard("inside submodules", self.touched_submodules().await?);
        let size = |path: &&PathBuf| self.path().join(path).symlink_metadata().map_or(0, |about| about.len());
        let new_files = || added.iter().filter(|path| written.contains(*path));
        if new_files().map(|path| size(&path)).sum::<u64>() > MAX_DIFF_BYTES {
            changes.oversized = new_files().max_by_key(size).map(|path| path.display().to_string());
        } else if !(written.is_empty() && deleted.is_empty()) {
            if !deleted.is_empty() {
                self.git.feed(&["update-index", "-z", "--force-remove", "--stdin"], &joined(&deleted)).await?;
            }
            self.git.feed(&["update-index", "-z", "--add", "--replace", "--stdin"], &joined(&written)).await?;
            changes.tree = Some(self.git.text(&["write-tree"]).await?);
        }
        Ok(changes)
    }

    /// Project generators run `git init`. What they made is wanted, as plain files.
    async fn added(&self) -> Result<Vec<PathBuf>> {
        loop {
            let added = self.untracked(&self.git).await?;
            let nested = added
                .iter()
                .filter(|path| path.as_os_str().as_bytes().ends_with(b"/"))
                .map(|path| self.path().join(path).join(".git"));
            let nested: Vec<PathBuf> = nested.filter(|dot_git| dot_git.symlink_metadata().is_ok()).collect();
            if nested.is_empty() {
                return Ok(added);
            }
            nested.iter().try_for_each(|dot_git| remove(dot_git))?;
        }
    }

    async fn in_lfs(&self, written: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
        if written.is_empty() {
            return Ok(BTreeSet::new());
        }
        let answers = self.git.feed(&["check-attr", "-z", "--cached", "--stdin", "filter"], &joined(written)).await?;
        let answers: Vec<PathBuf> = paths(&answers).collect();
        Ok(answers
            .chunks_exact(3)
            .filter(|answer| answer[2] == Path::new("lfs"))
            .map(|answer| answer[0].clone())
            .collect())
    }

    async fn touched_submodules(&self) -> Result<Vec<PathBuf>> {
        let mut touched = Vec::new();
        for (index, submodule) in self.base.submodules.iter().enumerate() {
            let git = self.submodule(index);
            let clean = git.probe(&["diff", "--quiet", "--ignore-submodules=all"]).await.is_some()
                && self.untracked(&git).await?.is_empty();
            touched.extend((!clean).then(|| PathBuf::from(&submodule.path)));
        }
        Ok(touched)
    }
}
