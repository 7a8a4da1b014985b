//! Finds a frame of an installed library in the library's own repository.

use super::nature::{is_test, is_vendored};
use super::path::Path;
use super::tree::{Mapping, Tree};

/// Registries treat `-` and `_` alike, and ignore the letter case.
fn plain(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}

/// Returns the package's name, and the path inside it.
fn split(path: &Path) -> Option<(String, &[String])> {
    let start = path.library()?;
    let rest = &path.parts[start + 1..];
    let without_version = |name: &str| {
        let version = name.match_indices('-').find(|(at, _)| name[at + 1..].starts_with(|c: char| c.is_ascii_digit()));
        name[..version.map_or(name.len(), |(at, _)| at)].to_owned()
    };
    let (at, name) = match path.parts[start].as_str() {
        "site-packages" | "dist-packages" => (0, rest.first()?.trim_end_matches(".py").to_owned()),
        "node_modules" => {
            let at = usize::from(rest.first()?.starts_with('@'));
            (at, rest.get(at)?.clone())
        }
        "gems" => (0, without_version(rest.first()?)),
        ".cargo" => (3, without_version(rest.get(3)?)),
        "vendor" => (1, rest.get(1)?.clone()),
        "mod" => rest.iter().enumerate().find_map(|(at, part)| Some((at, part.split_once('@')?.0.to_owned())))?,
        _ => return None,
    };
    Some((plain(&name), &rest[at + 1..]))
}

impl Tree {
    /// Returns the file that a library's frame is in, if this repository is that library. `repo` is its name.
    pub fn library_file(&self, repo: &str, frame: &str) -> Option<String> {
        let path = Path::read(frame);
        if path.library().is_none() {
            // On the JVM, a class has the same path in every jar.
            let is_class = !path.rooted && super::tree::JVM_ENDINGS.iter().any(|ending| frame.ends_with(ending));
            let (file, mapping) = self.find_frame(frame, true);
            return (is_class && mapping == Mapping::Mapped).then_some(file);
        }
        let (package, inside) = split(&path)?;
        // A package lies at the top, under a folder for sources or packages, or is the whole repository.
        let is_its = |file: &str, shared: usize| {
            let above: Vec<&str> = file.rsplit('/').skip(inside.len()).collect();
            let is_placed = match above[..] {
                [] => plain(repo) == package,
                [own] | [own, "src" | "lib" | "libs" | "packages" | "crates" | "python", ..] => {
                    plain(own.trim_end_matches(".py")) == package
                }
                [own, outer, ..] => plain(own) == package && plain(outer) == package,
            };
            shared >= inside.len() && is_placed && !is_test(file) && !is_vendored(file)
        };
        let mut files = self.files_sharing(&path).filter(|(file, shared)| is_its(file, *shared));
        files.next().filter(|_| files.next().is_none()).map(|(file, _)| file.to_owned())
    }
}
