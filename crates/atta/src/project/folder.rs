//! Reads one folder of the repository. As in git, ignored files are not visible.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

pub struct Repository<'a> {
    pub root: &'a Path,
    pub files: BTreeSet<String>,
    /// This returns true if a program is on the `PATH`.
    pub installed: &'a dyn Fn(&str) -> bool,
}

#[derive(Clone)]
pub struct Folder<'a> {
    pub repository: &'a Repository<'a>,
    /// The path is relative to the repository's root. It is empty for the root itself.
    pub dir: String,
}

impl<'a> Folder<'a> {
    pub fn at(&self, dir: &str) -> Self {
        Self { repository: self.repository, dir: self.path(dir) }
    }

    pub fn root(&self) -> Self {
        Self { repository: self.repository, dir: String::new() }
    }

    fn path(&self, name: &str) -> String {
        if self.dir.is_empty() { name.to_owned() } else { format!("{}/{name}", self.dir) }
    }

    pub fn installed(&self, program: &str) -> bool {
        (self.repository.installed)(program)
    }

    pub fn has(&self, name: &str) -> bool {
        self.repository.files.contains(&self.path(name))
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    /// Returns the paths with the prefix `start`, at any depth, relative to this folder.
    pub fn paths_with_prefix(&self, start: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let (start, skip) = (self.path(start), self.path("").len());
        let later = self.repository.files.range(start.clone()..);
        later.take_while(move |path| path.starts_with(&start)).map(move |path| &path[skip..])
    }

    pub fn has_prefix(&self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.paths_with_prefix(start).next().is_some())
    }

    /// Returns the folders below this one that contain a file with this name.
    pub fn folders_containing(&self, name: &str) -> Vec<&'a str> {
        self.paths_with_prefix("").filter_map(|path| path.strip_suffix(name)?.strip_suffix('/')).collect()
    }

    /// Returns the text of a file, or an empty string if the file does not exist.
    pub fn text(&self, name: &str) -> String {
        let bytes = self.has(name).then(|| std::fs::read(self.repository.root.join(self.path(name))).ok()).flatten();
        atta_text::decode_lossy(&bytes.unwrap_or_default()).replace("\r\n", "\n")
    }

    /// Parses a JSON, TOML or YAML file. A missing file gives null.
    pub fn parse(&self, name: &str) -> Result<Value, String> {
        let text = self.text(name);
        match name.rsplit('.').next() {
            _ if text.trim().is_empty() => Ok(Value::Null),
            Some("json") => serde_json::from_str(&text).map_err(|error| error.to_string()),
            Some("toml") => toml::from_str(&text).map_err(|error| error.message().to_owned()),
            _ => serde_saphyr::from_str(&text).map_err(|error| error.to_string()),
        }
    }

    /// Works like `parse`, but returns null for an invalid file. `propose` warns about such files.
    pub fn data(&self, name: &str) -> Value {
        self.parse(name).unwrap_or_default()
    }
}

/// Returns the folders that match a workspace's patterns. A pattern that starts with `!` excludes folders.
pub fn workspace_folders<'a, 'p>(dirs: Vec<&'a str>, patterns: impl Iterator<Item = &'p str>) -> Vec<&'a str> {
    let (without, with): (Vec<&str>, Vec<&str>) = patterns.partition(|pattern| pattern.starts_with('!'));
    let set = |patterns: Vec<&str>| {
        let plain =
            patterns.iter().map(|own| own.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/'));
        atta_flow::definition::role::globs(&plain.map(str::to_owned).collect::<Vec<_>>()).unwrap_or_default()
    };
    let (with, without) = (set(with), set(without));
    dirs.into_iter().filter(|dir| with.is_match(dir) && !without.is_match(dir)).collect()
}

/// Returns the strings in a list.
pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn entries(table: &Value) -> impl Iterator<Item = (&str, &Value)> {
    table.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}
