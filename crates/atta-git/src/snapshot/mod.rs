//! Turns an agent's changes in a checkout into a git tree, and reports each change that is not in that tree.

mod attributes;
mod classify;
mod draft;
mod ignored;
mod submodules;
mod tool_folders;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::Result;
use atta_sandbox::files;
use atta_text::english;
use atta_wire::{CommitId, LeftOut};

pub(crate) use self::attributes::{Values, filters, values};
use self::draft::{Draft, Index, Paths, index, note};
use crate::checkout::Checkout;
use crate::git::{joined, paths};

/// This limit applies to the total size of one step's changed files, and to the diff of a whole run.
pub const MAX_DIFF_BYTES: u64 = 20 << 20;
const MAX_INDEX_BYTES: usize = 1 << 30;

#[derive(Default)]
pub struct Changes {
    /// This is `None` if no change was kept.
    pub tree: Option<String>,
    pub notes: Vec<String>,
    /// The role was allowed to make these changes, but atta cannot commit them.
    pub left_out: Vec<LeftOut>,
    /// If the changed files are too large in total, this is the largest one, and no change is kept.
    pub oversized: Option<String>,
}

impl Checkout {
    /// Returns a note about the files that a reading role changed although it may not.
    pub async fn note_forbidden_changes(&self) -> Result<Option<String>> {
        let ((written, deleted), added) = tokio::try_join!(self.tracked_changes(), self.untracked(&self.git))?;
        Ok(note(&english!("git.discarded"), written.into_iter().chain(added).chain(deleted)))
    }

    /// `head` is the commit that the role started from.
    pub async fn snapshot(&self, head: &CommitId, may_write: impl Fn(&str) -> bool) -> Result<Changes> {
        // Looking for new files may remove a nested `.git`, which changes what git lists as ignored.
        let new_files = async { anyhow::Ok((self.added().await?, self.ignored_places().await?)) };
        let ((mut written, deleted), ((added, nested), ignored), before, staged) =
            tokio::try_join!(self.tracked_changes(), new_files, index(&self.git), self.staged())?;
        written.extend(added);
        let mut draft = Draft { before, staged, written, deleted, ..Draft::default() };
        self.classify_ignored(&mut draft, ignored).await?;
        self.apply_staged_modes(&mut draft)?;
        self.leave_out_submodules(&mut draft, nested).await?;
        draft.restrict_to(may_write);
        let converted = self.leave_out_filtered(&mut draft, head).await?;

        let (mut changes, Draft { written, deleted, .. }) = (Changes::default(), &draft);
        if written.iter().map(|path| self.size(path)).sum::<u64>() > MAX_DIFF_BYTES {
            changes.oversized =
                written.iter().max_by_key(|path| self.size(path)).map(|path| path.display().to_string());
        } else if !(written.is_empty() && deleted.is_empty()) {
            if !deleted.is_empty() {
                self.git.with_input(&["update-index", "-z", "--force-remove", "--stdin"], &joined(deleted)).await?;
            }
            self.git.with_input(&["update-index", "-z", "--add", "--replace", "--stdin"], &joined(written)).await?;
            changes.tree = Some(self.git.text(&["write-tree"]).await?);
            draft.notes.extend(self.conversions(&converted).await?);
        }
        let left_out = draft.left_out.into_iter().map(|(path, why)| LeftOut { path: path.display().to_string(), why });
        Ok(Changes { notes: draft.notes, left_out: left_out.collect(), ..changes })
    }

    /// Returns the tree of the last snapshot, with these files reset to their content in `commit`.
    pub async fn snapshot_without(&self, files: &[String], commit: &CommitId) -> Result<String> {
        let git = self.git.clone().env("GIT_LITERAL_PATHSPECS", "1");
        let args = ["reset", "--quiet", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul", commit];
        git.with_input(&args, files.join("\0").as_bytes()).await?;
        git.text(&["write-tree"]).await
    }

    /// `git add --chmod` changes only the role's index, so this applies the mode to the file itself.
    fn apply_staged_modes(&self, draft: &mut Draft) -> Result<()> {
        for (path, staged) in &draft.staged {
            let before = draft.before.get(path);
            if before.is_some_and(|entry| entry.is_executable) == staged.is_executable {
                continue;
            }
            if (before.is_some() || draft.written.contains(path))
                && self.contains_file(path)
                && !self.path().join(path).is_symlink()
            {
                let mode = if staged.is_executable { 0o755 } else { 0o644 };
                std::fs::set_permissions(self.path().join(path), std::fs::Permissions::from_mode(mode))?;
                draft.written.insert(path.clone());
            }
        }
        Ok(())
    }

    /// Returns the role's index. It is empty if the role did not change its index, or damaged or removed it.
    async fn staged(&self) -> Result<Index> {
        let Ok(bytes) = files::read(self.path(), ".git/index", MAX_INDEX_BYTES) else { return Ok(Index::new()) };
        if std::fs::read(self.file("index")).is_ok_and(|own| own == bytes) {
            return Ok(Index::new());
        }
        std::fs::write(self.file("staged"), bytes)?;
        Ok(index(&self.git.clone().env("GIT_INDEX_FILE", self.file("staged"))).await.unwrap_or_default())
    }

    /// Returns the tracked files that were written, and those that were deleted.
    async fn tracked_changes(&self) -> Result<(Paths, Paths)> {
        let listed =
            self.git.bytes(&["diff", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=all"]).await?;
        let (mut written, mut deleted, mut edited) = (Paths::new(), Paths::new(), BTreeMap::new());
        for pair in paths(&listed).collect::<Vec<_>>().chunks_exact(2) {
            let (details, path) = (pair[0].to_string_lossy(), pair[1].clone());
            let [old_mode, mode, id, _, status] = details[1..].split(' ').collect::<Vec<_>>()[..] else { continue };
            if status == "D" {
                deleted.insert(path);
                continue;
            }
            if old_mode == mode {
                edited.insert(path.clone(), id.to_owned());
            }
            written.insert(path);
        }
        // Git reports an untouched file as changed if its committed line endings contradict its `text` attribute.
        for (path, id) in self.blob_ids(edited.keys(), &["--no-filters"]).await? {
            if edited[&path] == id {
                written.remove(&path);
            }
        }
        Ok((written, deleted))
    }

    /// Returns the new files, and the new folders that were nested repositories. Project generators run `git init`, and
    /// their output should be committed as ordinary files.
    async fn added(&self) -> Result<(Vec<PathBuf>, Paths)> {
        let mut repositories = Paths::new();
        loop {
            let added = self.untracked(&self.git).await?;
            let dot_git = |folder: &PathBuf| self.path().join(folder).join(".git");
            let folders = added.iter().filter(|path| path.as_os_str().as_bytes().ends_with(b"/"));
            let nested: Paths = folders.filter(|folder| dot_git(folder).symlink_metadata().is_ok()).cloned().collect();
            if nested.is_empty() {
                return Ok((added, repositories));
            }
            nested.iter().try_for_each(|folder| files::remove(&dot_git(folder)))?;
            repositories.extend(nested);
        }
    }
}
