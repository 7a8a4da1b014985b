//! Turns what an agent left in a checkout into a tree, and names each change that is not in that tree.

mod attributes;
mod ignored;
mod submodules;
mod tool_folders;
mod wanted;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_sandbox::files;
use atta_text::some_of;
use atta_wire::LeftOut;

pub(crate) use self::attributes::filters;
use crate::checkout::Checkout;
use crate::git::{Git, fields};

/// For the changed files of one step together, and for the diff of a whole run.
pub const MAX_DIFF_BYTES: u64 = 20 << 20;
const MAX_INDEX_BYTES: usize = 1 << 30;
const GITLINK: &str = "160000";
const EXECUTABLE: &str = "100755";
const OUT_OF_SCOPE: &str = "discarded changes that this role may not make";

#[derive(Default)]
pub struct Changes {
    /// `None` when nothing was kept.
    pub tree: Option<String>,
    pub notes: Vec<String>,
    /// The changes that the role was allowed to make, but that atta cannot commit.
    pub left_out: Vec<LeftOut>,
    /// The largest of the files, when they come to too much. Then nothing is kept.
    pub oversized: Option<String>,
}

type Paths = BTreeSet<PathBuf>;
type Index = BTreeMap<PathBuf, Entry>;

#[derive(PartialEq)]
struct Entry {
    id: String,
    is_submodule: bool,
    is_executable: bool,
}

/// A snapshot while it is being put together.
#[derive(Default)]
struct Work {
    /// The commit that the role started from.
    before: Index,
    /// What the role staged in the checkout's own `.git`. It only shows what the role meant.
    staged: Index,
    written: Paths,
    deleted: Paths,
    /// Each path has its reason.
    left_out: BTreeMap<PathBuf, String>,
    notes: Vec<String>,
}

pub(crate) fn paths(listed: &[u8]) -> impl Iterator<Item = PathBuf> {
    fields(listed).map(|path| PathBuf::from(OsStr::from_bytes(path)))
}

pub(crate) fn joined<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}

fn note(what: &str, paths: impl IntoIterator<Item = PathBuf>) -> Option<String> {
    let names: Vec<String> = paths.into_iter().map(|path| path.display().to_string()).collect();
    (!names.is_empty()).then(|| format!("{what}: {}", some_of(&names)))
}

async fn index(git: &Git) -> Result<Index> {
    let entry = |line: &[u8]| {
        let tab = line.iter().position(|byte| *byte == b'\t')?;
        let mut about = str::from_utf8(&line[..tab]).ok()?.split(' ');
        let (mode, id) = (about.next()?, about.next()?.to_owned());
        let entry = Entry { is_submodule: mode == GITLINK, is_executable: mode == EXECUTABLE, id };
        Some((PathBuf::from(OsStr::from_bytes(&line[tab + 1..])), entry))
    };
    Ok(fields(&git.bytes(&["ls-files", "-z", "--stage"]).await?).filter_map(entry).collect())
}

impl Work {
    fn leave_out(&mut self, path: PathBuf, why: impl Into<String>) {
        self.written.remove(&path);
        self.deleted.remove(&path);
        self.left_out.insert(path, why.into());
    }

    fn changes(&self, name: &str) -> bool {
        self.written.iter().chain(&self.deleted).any(|path| path.ends_with(name))
    }

    /// The deleted files, by the ids of their content.
    fn gone(&self) -> BTreeMap<String, PathBuf> {
        self.deleted.iter().filter_map(|path| Some((self.before.get(path)?.id.clone(), path.clone()))).collect()
    }

    fn keep_to(&mut self, may_write: impl Fn(&str) -> bool) {
        let forbidden = |path: &PathBuf| !may_write(&path.to_string_lossy());
        let mut discarded: Paths = self.written.extract_if(.., forbidden).collect();
        discarded.extend(self.deleted.extract_if(.., forbidden));
        discarded.extend(self.left_out.extract_if(.., |path, _| forbidden(path)).map(|(path, _)| path));
        self.notes.extend(note(OUT_OF_SCOPE, discarded));
    }
}

impl Checkout {
    /// For a role that may write nothing. Gives a note on what it changed all the same.
    pub async fn strays(&self) -> Result<Option<String>> {
        let ((written, deleted), added) = tokio::try_join!(self.tracked_changes(), self.untracked(&self.git))?;
        Ok(note(OUT_OF_SCOPE, written.into_iter().chain(added).chain(deleted)))
    }

    /// `head` is the commit that the role started from.
    pub async fn snapshot(&self, head: &str, may_write: impl Fn(&str) -> bool) -> Result<Changes> {
        let ((mut written, deleted), (added, nested), before, staged) =
            tokio::try_join!(self.tracked_changes(), self.added(), index(&self.git), self.staged())?;
        written.extend(added);
        let mut work = Work { before, staged, written, deleted, ..Work::default() };
        self.weigh_ignored(&mut work).await?;
        self.take_staged_modes(&mut work)?;
        self.hold_back_submodules(&mut work, nested).await?;
        work.keep_to(may_write);
        let converted = self.hold_back_filtered(&mut work, head).await?;

        let (mut changes, Work { written, deleted, .. }) = (Changes::default(), &work);
        if written.iter().map(|path| self.size(path)).sum::<u64>() > MAX_DIFF_BYTES {
            changes.oversized =
                written.iter().max_by_key(|path| self.size(path)).map(|path| path.display().to_string());
        } else if !(written.is_empty() && deleted.is_empty()) {
            if !deleted.is_empty() {
                self.git.feed(&["update-index", "-z", "--force-remove", "--stdin"], &joined(deleted)).await?;
            }
            self.git.feed(&["update-index", "-z", "--add", "--replace", "--stdin"], &joined(written)).await?;
            changes.tree = Some(self.git.text(&["write-tree"]).await?);
            work.notes.extend(self.conversions(&converted).await?);
        }
        let left_out = work.left_out.into_iter().map(|(path, why)| LeftOut { path: path.display().to_string(), why });
        Ok(Changes { notes: work.notes, left_out: left_out.collect(), ..changes })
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

    /// `git add --chmod` changes only the role's index, so the file itself is given that mode.
    fn take_staged_modes(&self, work: &mut Work) -> Result<()> {
        for (path, staged) in &work.staged {
            let before = work.before.get(path);
            if before.is_some_and(|entry| entry.is_executable) == staged.is_executable {
                continue;
            }
            if (before.is_some() || work.written.contains(path))
                && self.holds_file(path)
                && !self.path().join(path).is_symlink()
            {
                let mode = if staged.is_executable { 0o755 } else { 0o644 };
                std::fs::set_permissions(self.path().join(path), std::fs::Permissions::from_mode(mode))?;
                work.written.insert(path.clone());
            }
        }
        Ok(())
    }

    /// Empty when the role has left its index alone, or has damaged or removed it.
    async fn staged(&self) -> Result<Index> {
        let Ok(bytes) = files::read(self.path(), ".git/index", MAX_INDEX_BYTES) else { return Ok(Index::new()) };
        if std::fs::read(self.file("index")).is_ok_and(|own| own == bytes) {
            return Ok(Index::new());
        }
        std::fs::write(self.file("staged"), bytes)?;
        Ok(index(&self.git.clone().env("GIT_INDEX_FILE", self.file("staged"))).await.unwrap_or_default())
    }

    /// The files that were written, and those that were deleted.
    async fn tracked_changes(&self) -> Result<(Paths, Paths)> {
        let listed =
            self.git.bytes(&["diff", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=all"]).await?;
        let (mut written, mut deleted, mut edited) = (Paths::new(), Paths::new(), BTreeMap::new());
        for pair in paths(&listed).collect::<Vec<_>>().chunks_exact(2) {
            let (about, path) = (pair[0].to_string_lossy(), pair[1].clone());
            let [old_mode, mode, id, _, status] = about[1..].split(' ').collect::<Vec<_>>()[..] else { continue };
            if status == "D" {
                deleted.insert(path);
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

    /// The id that each plain file's content would get. Empty files are left out.
    async fn ids<'a>(
        &self,
        paths: impl Iterator<Item = &'a PathBuf>,
        options: &[&str],
    ) -> Result<BTreeMap<PathBuf, String>> {
        let plain: Vec<&PathBuf> =
            paths.filter(|path| self.size(path) > 0 && !path.as_os_str().as_bytes().contains(&b'\n')).collect();
        if plain.is_empty() {
            return Ok(BTreeMap::new());
        }
        let lines: Vec<u8> =
            plain.iter().flat_map(|path| [b"./", path.as_os_str().as_bytes(), b"\n"].concat()).collect();
        let ids = self.git.feed(&[&["hash-object", "--stdin-paths"], options].concat(), &lines).await?;
        Ok(plain.into_iter().cloned().zip(String::from_utf8_lossy(&ids).lines().map(str::to_owned)).collect())
    }

    /// The new files, and the folders among them that were repositories.
    /// Project generators run `git init`, and what they made is wanted as plain files.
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
