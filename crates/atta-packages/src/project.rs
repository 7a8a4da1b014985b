//! The package settings in a commit of the base.

use std::collections::BTreeSet;

use crate::managers::{DEFAULTS, PROJECT_FILES};

/// In a large repository, only this many files are read. Those near the root come first.
const MAX_FILES: usize = 200;

#[derive(Default)]
pub struct Project {
    /// The base has files with these names, so it uses their package managers.
    pub(crate) signs: BTreeSet<&'static str>,
    /// The path and the text of each file that `Project::new` has asked for.
    pub files: Vec<(String, String)>,
}

impl Project {
    /// Takes all paths of the commit. Returns a project without files, and the paths to read into it.
    pub fn new<'a>(paths: impl Iterator<Item = &'a str>) -> (Self, Vec<&'a str>) {
        let known: BTreeSet<&'static str> = DEFAULTS.iter().flat_map(|row| row.signs.split(' ')).collect();
        let (mut project, mut wanted) = (Self::default(), Vec::new());
        for path in paths.filter(|path| !path.contains("node_modules/")) {
            let name = path.rsplit('/').next().unwrap_or(path);
            project
                .signs
                .extend(known.get(name).filter(|_| name.contains('.') || ["gradlew", "Gemfile"].contains(&name)));
            wanted.extend(PROJECT_FILES.iter().any(|file| file.matches(path)).then_some(path));
        }
        wanted.sort_by_key(|path| path.matches('/').count());
        wanted.truncate(MAX_FILES);
        (project, wanted)
    }
}
