//! The snapshot that is being built, and the file queries that its stages share.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_sandbox::files;
use atta_text::{english, some_of};

use crate::checkout::Checkout;
use crate::git::{Git, fields};

const GITLINK: &str = "160000";
const EXECUTABLE: &str = "100755";

pub(super) type Paths = BTreeSet<PathBuf>;
pub(super) type Index = BTreeMap<PathBuf, Entry>;

#[derive(PartialEq)]
pub(super) struct Entry {
    pub id: String,
    pub is_submodule: bool,
    pub is_executable: bool,
}

/// A snapshot that is still being built.
#[derive(Default)]
pub(super) struct Draft {
    /// This is the index of the commit that the role started from.
    pub before: Index,
    /// This is what the role staged in the checkout's `.git`. It is used only as a hint about the role's intent.
    pub staged: Index,
    pub written: Paths,
    pub deleted: Paths,
    /// Each path maps to the reason why it is left out.
    pub left_out: BTreeMap<PathBuf, String>,
    pub notes: Vec<String>,
}

pub(super) fn note(what: &str, paths: impl IntoIterator<Item = PathBuf>) -> Option<String> {
    let names: Vec<String> = paths.into_iter().map(|path| path.display().to_string()).collect();
    (!names.is_empty()).then(|| format!("{what}: {}", some_of(&names)))
}

pub(super) async fn index(git: &Git) -> Result<Index> {
    let entry = |line: &[u8]| {
        let tab = line.iter().position(|byte| *byte == b'\t')?;
        let mut details = str::from_utf8(&line[..tab]).ok()?.split(' ');
        let (mode, id) = (details.next()?, details.next()?.to_owned());
        let entry = Entry { is_submodule: mode == GITLINK, is_executable: mode == EXECUTABLE, id };
        Some((PathBuf::from(OsStr::from_bytes(&line[tab + 1..])), entry))
    };
    Ok(fields(&git.bytes(&["ls-files", "-z", "--stage"]).await?).filter_map(entry).collect())
}

impl Draft {
    pub(super) fn leave_out(&mut self, path: PathBuf, why: impl Into<String>) {
        self.written.remove(&path);
        self.deleted.remove(&path);
        self.left_out.insert(path, why.into());
    }

    pub(super) fn changes(&self, name: &str) -> bool {
        self.written.iter().chain(&self.deleted).any(|path| path.ends_with(name))
    }

    /// Returns the deleted files, keyed by the id of their content.
    pub(super) fn deleted_by_id(&self) -> BTreeMap<String, PathBuf> {
        self.deleted.iter().filter_map(|path| Some((self.before.get(path)?.id.clone(), path.clone()))).collect()
    }

    pub(super) fn restrict_to(&mut self, may_write: impl Fn(&str) -> bool) {
        let forbidden = |path: &PathBuf| !may_write(&path.to_string_lossy());
        let mut discarded: Paths = self.written.extract_if(.., forbidden).collect();
        discarded.extend(self.deleted.extract_if(.., forbidden));
        discarded.extend(self.left_out.extract_if(.., |path, _| forbidden(path)).map(|(path, _)| path));
        self.notes.extend(note(&english!("git.discarded"), discarded));
    }
}

impl Checkout {
    /// Returns the size of a regular file, and zero for anything else.
    pub(super) fn size(&self, path: &Path) -> u64 {
        self.path()
            .join(path)
            .symlink_metadata()
            .ok()
            .filter(|metadata| metadata.is_file())
            .map_or(0, |metadata| metadata.len())
    }

    /// Returns the blob id that each regular file would get. Empty files are skipped.
    pub(super) async fn blob_ids<'a>(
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
        let blob_ids = self.git.with_input(&[&["hash-object", "--stdin-paths"], options].concat(), &lines).await?;
        Ok(plain.into_iter().cloned().zip(String::from_utf8_lossy(&blob_ids).lines().map(str::to_owned)).collect())
    }

    /// Returns true if the path is a file or link inside the checkout. The path may come from the role's index, so it
    /// is not trusted.
    pub(super) fn contains_file(&self, path: &Path) -> bool {
        let is_plain =
            path.components().all(|part| matches!(part, std::path::Component::Normal(name) if name != ".git"));
        let inside = files::inside(self.path(), &path.to_string_lossy()).filter(|_| is_plain);
        inside
            .and_then(|file| file.symlink_metadata().ok())
            .is_some_and(|metadata| metadata.is_file() || metadata.is_symlink())
    }
}
