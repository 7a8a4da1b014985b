//! The paths that a confined command may read and write. Everything else is denied.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::shm_folder::ShmFolder;

/// With this variable, atta uses no more of Landlock than an older kernel has. That is for tests.
pub(crate) const LANDLOCK_ABI: &str = "ATTA_LANDLOCK_ABI";
/// This service resolves any host name for its callers. The C library works without it.
const RESOLVER: &str = "/run/nscd/socket";

/// No path here contains a symbolic link. A grant covers everything below it, except the hidden paths below it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Policy {
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
    /// This is the user's checkout. It is hidden, but it may contain a toolchain, such as an activated `.venv`.
    #[serde(skip)]
    pub(crate) checkout: Option<PathBuf>,
    /// The command may also use its own part of `/dev/shm`.
    pub(crate) shm: Option<ShmFolder>,
}

/// Resolves symbolic links in the part of the path that exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let known =
        path.ancestors().find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    known.unwrap_or_else(|| path.to_owned()).components().collect()
}

fn add(list: &mut Vec<PathBuf>, path: &Path) {
    if let Some(path) = path.canonicalize().ok().filter(|path| !list.contains(path)) {
        list.push(path);
    }
}

impl Policy {
    /// A path that does not exist is ignored.
    pub fn allow_read(&mut self, path: impl AsRef<Path>) {
        add(&mut self.read, path.as_ref());
    }

    pub fn allow_write(&mut self, path: impl AsRef<Path>) {
        add(&mut self.write, path.as_ref());
    }

    pub(crate) fn close_resolver(&mut self) {
        let resolver = resolved(Path::new(RESOLVER));
        self.write.retain(|path| *path != resolver);
    }

    pub(crate) fn hide(&mut self, path: impl AsRef<Path>) {
        add(&mut self.hidden, path.as_ref());
    }

    /// Allows reading a path that atta has guessed, unless that would expose a hidden path.
    pub(crate) fn allow_read_unless_hidden(&mut self, path: impl AsRef<Path>) {
        let path = resolved(path.as_ref());
        let closes = |hidden: &PathBuf| {
            if Some(hidden) == self.checkout.as_ref() { path == *hidden } else { path.starts_with(hidden) }
        };
        if !self.hidden.iter().any(closes) {
            self.allow_read(path);
        }
    }

    pub(crate) fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    pub(crate) fn hidden_under<'a>(&'a self, grant: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.hidden.iter().filter(move |hidden| *hidden != grant && hidden.starts_with(grant))
    }

    pub(crate) fn grants(&self) -> impl Iterator<Item = &PathBuf> {
        self.read.iter().chain(&self.write)
    }

    fn covers(&self, grants: &[PathBuf], path: &Path) -> bool {
        grants
            .iter()
            .any(|grant| path.starts_with(grant) && !self.hidden_under(grant).any(|hidden| path.starts_with(hidden)))
    }

    pub(crate) fn may_read(&self, path: &Path) -> bool {
        self.covers(&self.read, path) || self.may_write(path)
    }

    pub(crate) fn may_write(&self, path: &Path) -> bool {
        self.covers(&self.write, path) || self.shm.as_ref().is_some_and(|shm| shm.covers(path))
    }
}
