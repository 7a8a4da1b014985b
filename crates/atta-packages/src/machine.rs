//! Reads the user's variables and settings files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::managers::UserFile;

/// A larger file is not a settings file.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The surroundings in which the user's package managers would run.
#[derive(Clone)]
pub struct Machine {
    pub env: BTreeMap<String, String>,
    pub home: PathBuf,
    /// The system's files are below this folder.
    pub root: PathBuf,
}

/// Returns `None` for anything but a small, plain file.
pub fn read_text(file: &Path) -> Option<String> {
    // A named pipe would block the reader.
    file.metadata().ok().filter(|about| about.is_file() && about.len() <= MAX_FILE_BYTES)?;
    Some(with_plain_line_ends(&atta_text::decode_lossy(&std::fs::read(file).ok()?)))
}

/// npm and pip also end a line at a lone carriage return. A login after one would otherwise stay in the copy.
pub(crate) fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

impl Machine {
    /// npm takes its variables in any letter case.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        let value = self.env.get(name).or_else(|| self.env.get(&name.to_ascii_lowercase()));
        value.map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn program(&self, name: &str) -> Option<PathBuf> {
        std::env::split_paths(self.variable("PATH")?).map(|folder| folder.join(name)).find(|file| file.is_file())
    }

    pub(crate) fn expand(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/").map_or_else(|| path.into(), |rest| self.home.join(rest))
    }

    /// Finds `/path`, `@PROGRAM/path`, `VARIABLE/path` or `VARIABLE`.
    pub(crate) fn locate(&self, place: &str) -> Option<PathBuf> {
        let (start, rest) = place.split_once('/').unwrap_or((place, ""));
        let folder = match start.strip_prefix('@') {
            Some(program) => self.program(program)?.canonicalize().ok()?.parent()?.parent()?.to_owned(),
            None if start.is_empty() => self.root.clone(),
            None => self.expand(self.variable(start)?),
        };
        Some(if rest.is_empty() { folder } else { folder.join(rest) })
    }

    pub(crate) fn user_path(&self, name: &str, moved_by: &str) -> PathBuf {
        moved_by.split_whitespace().find_map(|place| self.locate(place)).unwrap_or_else(|| self.home.join(name))
    }

    /// Returns the name in the private home and the real path of a file, or of each file in a folder.
    pub(crate) fn user_files(&self, file: &UserFile) -> Vec<(String, PathBuf)> {
        let path = self.user_path(file.name, file.moved_by);
        if !file.name.ends_with('/') {
            return vec![(file.name.to_owned(), path)];
        }
        let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
        let named = entries.map(|entry| (format!("{}{}", file.name, entry.file_name().display()), entry.path()));
        BTreeMap::from_iter(named).into_iter().collect()
    }
}
