//! Turns what an agent left in a checkout into a tree, within the role's write scope.

mod ignored;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_flow::text::some_of;
use atta_sandbox::files::remove;

use crate::checkout::Checkout;
use crate::git::fields;

/// For the changed files of one step together, and for the diff of a whole run.
pub const MAX_DIFF_BYTES: u64 = 20 << 20;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

#[derive(Default)]
pub struct Changes {
    /// `None` when nothing was kept.
    pub tree: Option<String>,
    pub notes: Vec<String>,
    /// The largest of the files, when they come to too much. Then nothing is kept.
    pub oversized: Option<String>,
}

type Paths = BTreeSet<PathBuf>;

pub(crate) fn paths(listed: &[u8]) -> impl Iterator<Item = PathBuf> {
    fields(listed).map(|path| PathBuf::from(OsStr::from_bytes(path)))
}

pub(crate) fn joined<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}

impl Changes {
    fn discard(&mut self, why: &str, paths: impl IntoIterator<Item = PathBuf>) {
        let names: Vec<String> = paths.into_iter().map(|path| path.display().to_string()).collect();
        if !names.is_empty() {
            self.notes.push(format!("discarded changes {why}: {}", some_of(&names)));
        }
    }
}

impl Checkout {
    pub async fn snapshot(&self, may_write: impl Fn(&str) -> bool) -> Result<Changes> {
        let ((mut written, mut deleted), added) = tokio::try_join!(self.tracked_changes(), self.added())?;
        written.extend(added);
        let mut in_lfs = self.in_lfs(&written).await?;
        let moved = self.moved(&deleted, &in_lfs).await?;
        in_lfs.retain(|path| !moved.contains(path));
        written.extend(moved);

        let mut changes = Changes::default();
        let forbidden = |path: &PathBuf| !may_write(&path.to_string_lossy());
        let kept = deleted.extract_if(.., |path, _| forbidden(path)).map(|(path, _)| path);
        changes.discard("that this role may not make", written.extract_if(.., forbidden).chain(kept));
        changes.discard("to files that belong in Git LFS", written.extract_if(.., |path| in_lfs.contains(path)));
        changes.discard("inside submodules", self.touched_submodules().await?);

        if written.iter().map(|path| self.size(path)).sum::<u64>() > MAX_DIFF_BYTES {
            changes.oversized =
                written.iter().max_by_key(|path| self.size(path)).map(|path| path.display().to_string());
        } else if !(written.is_empty() && deleted.is_empty()) {
            if !deleted.is_empty() {
                self.git.feed(&["update-index", "-z", "--force-remove", "--stdin"], &joined(deleted.keys())).await?;
            }
            self.git.feed(&["update-index", "-z", "--add", "--replace", "--stdin"], &joined(&written)).await?;
            changes.tree = Some(self.git.text(&["write-tree"]).await?);
        }
        Ok(changes)
    }

    /// The last snapshot, with these files as they are in `commit`.
    pub async fn snapshot_without(&self, files: &[String], commit: &str) -> Result<String> {
        let git = self.git.clone().env("GIT_LITERAL_PATHSPECS", "1");
        let args = ["reset", "--quiet", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul", commit];
        git.feed(&args, files.join("\0").as_bytes()).await?;
        git.text(&["write-tree"]).await
    }

    /// Zero for anything but a plain file.
    fn size(&self, path: &Path) -> u64 {
        self.path().join(path).symlink_metadata().ok().filter(|about| about.is_file()).map_or(0, |about| about.len())
    }

    /// The files that were written, and those that were deleted with the ids of their content.
    async fn tracked_changes(&self) -> Result<(Paths, BTreeMap<PathBuf, String>)> {
        let listed =
            self.git.bytes(&["diff", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=all"]).await?;
        let (mut written, mut deleted, mut edited) = (Paths::new(), BTreeMap::new(), BTreeMap::new());
        for pair in paths(&listed).collect::<Vec<_>>().chunks_exact(2) {
            let (about, path) = (pair[0].to_string_lossy(), pair[1].clone());
            let [old_mode, mode, id, _, status] = about[1..].split(' ').collect::<Vec<_>>()[..] else { continue };
            if status == "D" {
                deleted.insert(path, id.to_owned());
                continue;
            }
            if old_mode == mode {
                edited.insert(path.clone(), id.to_owned());
            }
            written.insert(path);
        }
        // Git reports a file as changed, though nobody touched it, if it was committed against its `text` attribute.
        for (path, id) in self.ids(edited.keys(), &["--no-filters"]).await? {
            if edited[&path] == id {
                written.remove(&path);
            }
        }
        Ok((written, deleted))
    }

    async fn ids<'a>(
        &self,
        paths: impl Iterator<Item = &'a PathBuf>,
        options: &[&str],
    ) -> Result<Vec<(PathBuf, String)>> {
        let plain: Vec<&PathBuf> =
            paths.filter(|path| self.size(path) > 0 && !path.as_os_str().as_bytes().contains(&b'\n')).collect();
        if plain.is_empty() {
            return Ok(Vec::new());
        }
        let lines: Vec<u8> =
            plain.iter().flat_map(|path| [b"./", path.as_os_str().as_bytes(), b"\n"].concat()).collect();
        let ids = self.git.feed(&[&["hash-object", "--stdin-paths"], options].concat(), &lines).await?;
        Ok(plain.into_iter().cloned().zip(String::from_utf8_lossy(&ids).lines().map(str::to_owned)).collect())
    }

    /// LFS files and ignored files that are deleted ones in a new place. Leaving them out would lose them.
    async fn moved(&self, deleted: &BTreeMap<PathBuf, String>, in_lfs: &Paths) -> Result<Paths> {
        if deleted.is_empty() {
            return Ok(Paths::new());
        }
        let (excludes, mut candidates) = (self.excludes()?, in_lfs.clone());
        let ignored = ["ls-files", "-z", "--ignored", "--exclude-standard", &excludes];
        let forced = self.git.bytes(&[&ignored[..], &["--cached"]].concat()).await?;
        let names: BTreeSet<PathBuf> = paths(&forced)
            .filter(|path| deleted.contains_key(path))
            .filter_map(|path| Some(path.file_name()?.into()))
            .collect();
        if !names.is_empty() {
            let others = self.git.bytes(&[&ignored[..], &["--others"]].concat()).await?;
            candidates.extend(
                paths(&others).filter(|path| path.file_name().is_some_and(|name| names.contains(Path::new(name)))),
            );
        }
        let gone: BTreeSet<&String> = deleted.values().collect();
        Ok(self
            .ids(candidates.iter(), &[])
            .await?
            .into_iter()
            .filter(|(_, id)| gone.contains(id))
            .map(|(path, _)| path)
            .collect())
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

    /// Those that hold content where a pointer belongs, by the attributes as they were or as they now are.
    async fn in_lfs(&self, written: &Paths) -> Result<Paths> {
        if written.is_empty() {
            return Ok(Paths::new());
        }
        let (asked, now) = (joined(written), ["check-attr", "-z", "--stdin", "filter"]);
        let before = [&now[..], &["--cached"]].concat();
        let (before, now) = tokio::try_join!(self.git.feed(&before, &asked), self.git.feed(&now, &asked))?;
        let answers: Vec<PathBuf> = paths(&before).chain(paths(&now)).collect();
        let is_pointer = |path: &PathBuf| {
            (1..1024).contains(&self.size(path))
                && std::fs::read(self.path().join(path)).is_ok_and(|bytes| bytes.starts_with(LFS_POINTER))
        };
        let tracked =
            answers.chunks_exact(3).filter(|answer| answer[2] == Path::new("lfs")).map(|answer| answer[0].clone());
        Ok(tracked.filter(|path| !is_pointer(path)).collect())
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
