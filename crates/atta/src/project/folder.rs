//! One folder of the repository, as git sees it: ignored files do not exist.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

pub struct Repository<'a> {
    pub root: &'a Path,
    pub files: BTreeSet<String>,
    /// Tells whether a program is on the `PATH`.
    pub installed: &'a dyn Fn(&str) -> bool,
}

#[derive(Clone)]
pub struct Folder<'a> {
    pub repository: &'a Repository<'a>,
    /// From the repository's root, for which it is empty.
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

    /// The paths that start with `start`, at any depth, as seen from this folder.
    pub fn starting(&self, start: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let (start, skip) = (self.path(start), self.path("").len());
        let later = self.repository.files.range(start.clone()..);
        later.take_while(move |path| path.starts_with(&start)).map(move |path| &path[skip..])
    }

    pub fn has_starting(&self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.starting(start).next().is_some())
    }

    /// The folders below this one that hold a file of this name.
    pub fn holding(&self, name: &str) -> Vec<&'a str> {
        self.starting("").filter_map(|path| path.strip_suffix(name)?.strip_suffix('/')).collect()
    }

    /// Empty for a file that is not there.
    pub fn text(&self, name: &str) -> String {
        let bytes = self.has(name).then(|| std::fs::read(self.repository.root.join(self.path(name))).ok()).flatten();
        encoding_rs::UTF_8.decode(&bytes.unwrap_or_default()).0.replace("\r\n", "\n")
    }

    /// The content of a JSON, TOML or YAML file. A file that is not there is null.
    pub fn parse(&self, name: &str) -> Result<Value, String> {
        let text = self.text(name);
        match name.rsplit('.').next() {
            _ if text.trim().is_empty() => Ok(Value::Null),
            Some("json") => serde_json::from_str(&text).map_err(|error| error.to_string()),
            Some("toml") => toml::from_str(&text).map_err(|error| error.message().to_owned()),
            _ => serde_saphyr::from_str(&text).map_err(|error| error.to_string()),
        }
    }

    /// As `parse`, and null for a broken file, of which `propose` warns.
    pub fn data(&self, name: &str) -> Value {
        self.parse(name).unwrap_or_default()
    }
}

/// The items of a list that are text.
pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn entries(table: &Value) -> impl Iterator<Item = (&str, &Value)> {
    table.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}
