//! Finds the folder from which a report names its files. In a workspace that is often a package's, and not the root.

use std::cell::OnceCell;

use atta_wire::BaseFiles;
use unicode_normalization::UnicodeNormalization;

use super::path::Path;
use super::{Mapping, Tree, is_source};

/// Only so many of a stated folder's last parts are tried, and so many folders above a report.
const MOST_LEVELS: usize = 12;
/// The folder is chosen by this many of a report's paths.
const VOTERS: usize = 500;
const ESLINT_ROOTS: [&str; 4] = ["package.json", "eslint.config.js", "eslint.config.mjs", "eslint.config.cjs"];

/// The files of a checkout. A folder is written without slashes at its ends, so the root is empty.
#[derive(Debug, Default)]
pub struct Layout {
    /// These are sorted.
    files: Vec<String>,
    root: Vec<String>,
}

/// The folder to which a report's paths are relative.
pub struct Base<'a> {
    layout: &'a Layout,
    folder: String,
    /// The report states the folder, or some of its paths are files there.
    is_known: bool,
    inside: OnceCell<Tree>,
}

fn join(folder: &str, path: &str) -> String {
    Path::read(&format!("./{folder}/{path}")).parts.join("/")
}

/// Lists the folder and those above it, down to the root.
pub fn upwards(folder: &str) -> impl Iterator<Item = &str> {
    let folders = std::iter::successors(Some(folder), |folder| Some(folder.rsplit_once('/')?.0));
    folders.filter(|folder| !folder.is_empty()).take(MOST_LEVELS).chain([""])
}

impl Layout {
    pub const UNKNOWN: &'static Self = &Self { files: Vec::new(), root: Vec::new() };

    /// `root` is the checkout's own path, as reports may have it.
    pub fn new(mut files: Vec<String>, root: &str) -> Self {
        files.sort_unstable();
        Self { files, root: Path::read(root).parts }
    }

    pub fn source_files(&self) -> usize {
        self.files.iter().filter(|file| is_source(file)).count()
    }

    /// Returns the files under a folder, named from there.
    pub fn tree(&self, folder: &str) -> Tree {
        Tree::new(BaseFiles { paths: self.under(folder).map(str::to_owned).collect(), ..BaseFiles::default() })
    }

    fn under(&self, folder: &str) -> impl Iterator<Item = &str> {
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let later = &self.files[self.files.partition_point(|file| *file < start)..];
        later.iter().map_while(move |file| file.strip_prefix(&start))
    }

    fn has_folder(&self, folder: &str) -> bool {
        self.under(folder).next().is_some()
    }

    fn has(&self, file: &String) -> bool {
        let has = |file: &String| self.files.binary_search(file).is_ok();
        has(file) || (!file.is_ascii() && (has(&file.nfc().collect()) || has(&file.nfd().collect())))
    }

    /// Returns an absolute path from the root on, or `None` if it is outside the checkout.
    fn inside(&self, path: &Path) -> Option<String> {
        let rest = path.parts.strip_prefix(&self.root[..]).filter(|_| path.rooted && !self.root.is_empty());
        rest.map(|rest| rest.join("/"))
    }

    /// Returns the name of a tracked file, if `path` is that file's own in this checkout.
    pub fn own_file(&self, path: &str) -> Option<String> {
        self.inside(&Path::read(path)).filter(|file| self.has(file))
    }

    /// Returns the innermost JavaScript package that has all these files. Their paths may be another machine's.
    pub fn package_of<'p>(&self, paths: impl Iterator<Item = &'p str>) -> Option<String> {
        let tree = self.tree("");
        let files = paths.map(|path| tree.find(path)).filter(|(_, mapping)| *mapping == Mapping::Mapped);
        let files = Vec::from_iter(files.map(|(file, _)| file));
        let is_package = |folder: &&str| ESLINT_ROOTS.iter().any(|name| self.has(&join(folder, name)));
        let has_all = |folder: &&str| {
            files.iter().all(|file| file.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/')))
        };
        upwards(files.first()?).filter(is_package).find(has_all).map(str::to_owned)
    }

    /// Returns the nearest folder at or above `path` that has tracked files, which an output folder has not. A path
    /// outside the checkout gives the root.
    pub fn folder_around(&self, path: &str) -> String {
        let path = Path::read(path);
        let inside = if path.rooted { self.inside(&path).unwrap_or_default() } else { path.parts.join("/") };
        upwards(&inside).find(|folder| self.has_folder(folder)).unwrap_or_default().to_owned()
    }

    /// Lists the folders that a report may mean, the likeliest first. `stated` is the folder that it names, perhaps on
    /// another machine, and `near` is where it was found.
    fn folders(&self, stated: &str, near: &str) -> Vec<String> {
        let stated = Path::read(stated);
        if let Some(folder) = self.inside(&stated) {
            return vec![folder];
        }
        let starts = stated.parts.len().saturating_sub(MOST_LEVELS)..stated.parts.len();
        let endings = starts.map(|start| stated.parts[start..].join("/"));
        let named = endings.flat_map(|ending| upwards(near).map(move |above| join(above, &ending)));
        named.filter(|folder| self.has_folder(folder)).chain(upwards(near).map(str::to_owned)).collect()
    }

    /// Returns the folder that a report is about. It does not depend on the findings, because a clean report has none.
    pub fn scanned_folder(&self, stated: &str, near: &str) -> String {
        self.folders(stated, near).into_iter().next().filter(|folder| !folder.is_empty()).unwrap_or(near.to_owned())
    }

    /// Chooses the folder in which most of the paths are files.
    pub fn base<'p>(&self, stated: &str, near: &str, paths: impl Iterator<Item = &'p str>) -> Base<'_> {
        let paths: Vec<&str> = paths.filter(|path| !path.is_empty() && !Path::read(path).rooted).take(VOTERS).collect();
        let votes = |folder: &str| paths.iter().filter(|path| self.has(&join(folder, path))).count();
        // A folder of several parts is no accident, so it holds even if the files are only elsewhere.
        let mut folders = self.folders(stated, near);
        let is_named = |folder: &str| folder.contains('/') && join("", stated).ends_with(folder);
        let is_stated = self.inside(&Path::read(stated)).is_some() || is_named(&folders[0]);
        folders.truncate(if is_stated { 1 } else { usize::MAX });
        let counted = folders.into_iter().rev().map(|folder| (votes(&folder), folder));
        let (votes, folder) = counted.max_by_key(|(votes, _)| *votes).unwrap_or_default();
        Base { layout: self, folder, is_known: votes > 0 || is_stated, inside: OnceCell::new() }
    }
}

impl Base<'_> {
    pub fn has(&self, path: &str) -> bool {
        self.layout.has(&join(&self.folder, path))
    }

    /// Returns the path from the repository's root. One that cannot be placed stays as it is.
    pub fn resolve(&self, path: &str) -> String {
        if let Some(file) = self.layout.inside(&Path::read(path)).filter(|file| !file.is_empty()) {
            return file;
        }
        if self.folder.is_empty() || path.is_empty() || Path::read(path).rooted {
            return path.to_owned();
        }
        if self.is_known {
            return join(&self.folder, path);
        }
        // Java's and Go's tools name a file by its package, so only the end of the path is the file's.
        match self.inside.get_or_init(|| self.layout.tree(&self.folder)).find(path) {
            (file, Mapping::Mapped) => join(&self.folder, &file),
            (_, Mapping::Unmapped | Mapping::Ambiguous) => path.to_owned(),
        }
    }
}
