//! The files of the base branch. It finds the file that a path from another machine means.

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::BaseFiles;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::nature::is_source;
use super::path::{Path, is_module};

/// Says whether a location is one file of the repository, or counts towards one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mapping {
    Mapped,
    Unmapped,
    Ambiguous,
}

/// The file endings of languages whose stack traces name a module or a class.
const MODULE_ENDINGS: [&str; 7] = [".py", "/__init__.py", ".java", ".kt", ".scala", ".groovy", ".cs"];
pub(super) const JVM_ENDINGS: [&str; 4] = [".java", ".kt", ".scala", ".groovy"];

#[derive(Default)]
pub struct Tree {
    /// The current files, followed by the former names of renamed files.
    names: IndexSet<Box<str>, FxBuildHasher>,
    /// The current file of each name.
    current: Vec<usize>,
    by_base_name: IndexMap<Box<str>, Vec<usize>, FxBuildHasher>,
    /// The deleted files, by their folded names.
    deleted: BTreeMap<String, Vec<String>>,
    top_folders: BTreeSet<String>,
    changed: Vec<usize>,
    /// The folder of each service, by its name in lower case.
    pub(crate) folders: BTreeMap<String, String>,
}

impl Tree {
    pub fn new(files: BaseFiles) -> Self {
        let mut tree = Self { names: files.paths.into_iter().map(Box::from).collect(), ..Self::default() };
        tree.current = (0..tree.names.len()).collect();
        let mut moved: BTreeMap<&str, &str> = BTreeMap::new();
        for rename in &files.renames {
            let to = moved.get(rename.to.as_str()).copied().unwrap_or(&rename.to);
            moved.insert(&rename.from, to);
            if let Some(file) = tree.file(to)
                && tree.names.insert(rename.from.as_str().into())
            {
                tree.current.push(file);
            }
        }
        for (index, name) in tree.names.iter().enumerate() {
            let base = folded(name.rsplit('/').next().unwrap_or_default());
            tree.by_base_name.entry(base.into()).or_default().push(index);
            if let Some((top, _)) = name.split_once('/').filter(|(top, _)| !tree.top_folders.contains(*top)) {
                tree.top_folders.insert(top.to_owned());
            }
        }
        for path in files.deleted.into_iter().filter(|path| !tree.names.contains(path.as_str())) {
            tree.deleted.entry(folded(path.rsplit('/').next().unwrap_or_default())).or_default().push(path);
        }
        tree.changed = files.changed.iter().filter_map(|path| tree.file(path)).collect();
        tree
    }

    pub fn with_services(self, settings: &crate::Settings) -> Self {
        Self { folders: settings.services.clone(), ..self }
    }

    /// Lists the current files that end like `path`, each with the number of parts that it shares.
    pub(super) fn files_sharing<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a str, usize)> + 'a {
        let current = self.sharing(path).filter(|(name, shared)| self.current[*name] == *name && *shared > 0);
        current.map(|(name, shared)| (&*self.names[name], shared))
    }

    fn file(&self, name: &str) -> Option<usize> {
        self.names.get_index_of(name).map(|index| self.current[index])
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.names.get_index_of(path).is_some_and(|index| self.current[index] == index)
    }

    pub(crate) fn is_deleted(&self, name: &str) -> bool {
        self.deleted_file(&Path::read(name), true) == Some(name)
    }

    /// Returns the file that `text` means, or else the normalized text.
    pub fn find(&self, text: &str) -> (String, Mapping) {
        let path = Path::read(text);
        if let Some(file) = self.deleted_file(&path, true) {
            return (file.to_owned(), Mapping::Unmapped);
        }
        let mut files = self.matches(&path, |_, _| true);
        if files.is_empty() && is_module(text) {
            files = self.modules(text);
        }
        self.only(&files, || path.text())
    }

    /// Works as [`Self::find`] for a frame of a stack. Most frames are a library's, so a similar name is not enough.
    pub(crate) fn find_frame(&self, text: &str, foreign: bool) -> (String, Mapping) {
        let path = Path::read(text);
        // A program that was moved goes on failing under the same short paths, so here a tie goes to the current file.
        if let Some(file) = self.deleted_file(&path, false) {
            return (file.to_owned(), Mapping::Unmapped);
        }
        let length = path.parts.len();
        let by_package = !path.rooted && length > 1 && JVM_ENDINGS.iter().any(|ending| text.ends_with(ending));
        let is_sure = |name: &str, shared: usize| {
            let above = name.rsplit('/').nth(shared);
            if by_package {
                // Kotlin's folders may leave out the start of the package.
                shared == length || (above == Some("kotlin") && (shared >= 2 || !foreign))
            } else if foreign && path.library().is_none() {
                (path.rooted && shared + 1 >= length)
                    || (shared >= 2 && (shared == length || matches!(above, None | Some("src"))))
            } else {
                true
            }
        };
        self.only(&self.matches(&path, is_sure), || path.text())
    }

    pub(super) fn find_module(&self, module: &str) -> (String, Mapping) {
        self.only(&self.modules(module), || module.to_owned())
    }

    fn only(&self, files: &BTreeSet<usize>, otherwise: impl FnOnce() -> String) -> (String, Mapping) {
        match (files.first(), files.len()) {
            (Some(file), 1) => (self.names[*file].to_string(), Mapping::Mapped),
            (Some(_), _) => (otherwise(), Mapping::Ambiguous),
            (None, _) => (otherwise(), Mapping::Unmapped),
        }
    }

    fn modules(&self, module: &str) -> BTreeSet<usize> {
        let stem = module.split('$').next().unwrap_or_default().replace('.', "/");
        let ends = |ending: &str| {
            let path = Path::read(&format!("{stem}{ending}"));
            self.sharing(&path)
                .filter(|(_, shared)| *shared == path.parts.len())
                .map(|(name, _)| self.current[name])
                .collect::<Vec<_>>()
        };
        MODULE_ENDINGS.into_iter().flat_map(ends).collect()
    }

    /// Lists the names that end like `path`, each with the number of parts that it shares.
    fn sharing<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (usize, usize)> + 'a {
        let same_name = path.parts.last().and_then(|base| self.by_base_name.get(folded(base).as_str()));
        same_name.into_iter().flatten().map(|&name| (name, shared_parts(&self.names[name], path)))
    }

    /// Returns the deleted file that `path` ends with, if no current file shares more with it.
    fn deleted_file(&self, path: &Path, wins_ties: bool) -> Option<&str> {
        let whole = self.deleted.get(&folded(path.parts.last()?))?.iter().filter_map(|name| {
            let shared = shared_parts(name, path);
            (shared == name.split('/').count()).then_some((shared, name.as_str()))
        });
        let (shared, name) = whole.max()?;
        let beats = |(_, current): (usize, usize)| shared > current || (wins_ties && shared == current);
        self.sharing(path).all(beats).then_some(name)
    }

    /// Returns the files that match `path` best. `is_sure` gets a name and the number of parts that it shares.
    fn matches(&self, path: &Path, is_sure: impl Fn(&str, usize) -> bool) -> BTreeSet<usize> {
        let (whole, length) = (path.parts.join("/"), path.parts.len());
        if let Some(file) = self.file(&whole).filter(|_| is_sure(&whole, length)) {
            return BTreeSet::from([file]);
        }
        // The path starts in this repository, so a file of the same name in another folder is a different file.
        let ours = !path.rooted && path.parts.first().is_some_and(|top| self.top_folders.contains(top));
        let library = path.library();
        let fits = self.sharing(path).filter_map(|(name, shared)| {
            let whole = shared == self.names[name].split('/').count();
            let fits = match library {
                // The repository's own package may be installed. Then the whole path inside the package must match.
                Some(start) => {
                    shared >= 2 && shared >= length - start - 1 && path.parts[start].ends_with("-packages")
                        || (whole && shared >= length - start)
                }
                None if ours => shared == length,
                // A container image often has one folder of the repository at `/app`.
                None => whole || shared >= 2 || shared == length || (path.rooted && length == 2 && shared == 1),
            };
            (fits && is_sure(&self.names[name], shared))
                .then_some(((shared, whole, self.current[name] == name), self.current[name]))
        });
        let fits: Vec<_> = fits.collect();
        let best = fits.iter().map(|fit| fit.0).max();
        fits.into_iter().filter(|fit| Some(fit.0) == best).map(|fit| fit.1).collect()
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &str> {
        let files = self.names.iter().enumerate().filter(|(index, _)| self.current[*index] == *index);
        files.map(|(_, name)| &**name).filter(|name| is_source(name))
    }

    /// Lists the recently changed source files, newest first.
    pub(crate) fn changed_sources(&self) -> impl Iterator<Item = &str> {
        self.changed.iter().map(|file| &*self.names[*file]).filter(|name| is_source(name))
    }
}

/// Counts the last parts that a name has in common with `path`.
fn shared_parts(name: &str, path: &Path) -> usize {
    let same = |(a, b): &(&str, &String)| {
        a == b || (path.windows && a.eq_ignore_ascii_case(b)) || (!a.is_ascii() && a.nfc().eq(b.nfc()))
    };
    name.rsplit('/').zip(path.parts.iter().rev()).take_while(same).count()
}

/// macOS may write a letter with a mark, such as `デ`, as two characters.
fn folded(name: &str) -> String {
    if name.is_ascii() { name.to_ascii_lowercase() } else { name.nfc().collect::<String>().to_lowercase() }
}
