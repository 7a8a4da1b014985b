//! Normalizes locations, so that signals about the same place add up.

mod endpoint;
mod frame;
mod layout;
mod library;
mod nature;
mod path;
mod service;
mod sql;
mod tree;

pub use endpoint::endpoint;
pub use frame::Frame;
pub use layout::{Base, Layout};
pub(crate) use nature::{is_generated, is_vendored};
pub use nature::{is_source, is_test};
pub use sql::sql;
pub use tree::{Mapping, Tree};

pub const FILE: &str = "file";
pub const FUNCTION: &str = "function";
pub const ENDPOINT: &str = "endpoint";
pub const SQL: &str = "sql";

/// A file, and perhaps a function in it.
pub(crate) struct Code {
    pub file: String,
    pub function: Option<String>,
    pub mapping: Mapping,
}

impl Code {
    pub fn find(tree: &Tree, scope: &str, text: &str) -> Self {
        // An existing file's name is used as it is, whatever it looks like.
        if tree.has(text) {
            return Self { file: text.to_owned(), function: None, mapping: Mapping::Mapped };
        }
        let (path, mut function) = path::split(text);
        let (mut file, mut mapping) = tree.find(path);
        if let (Mapping::Unmapped, None, Some((module, name))) = (mapping, function, path.rsplit_once('.'))
            && scope == FUNCTION
            && path::is_module(path)
            && let (found, Mapping::Mapped) = tree.find_module(module)
        {
            (file, mapping, function) = (found, Mapping::Mapped, Some(name));
        }
        Self { file, function: function.map(str::to_owned), mapping }
    }

    pub fn of_frame(tree: &Tree, text: &str, foreign: bool) -> Self {
        let (path, function) = path::split(text);
        let (file, mapping) = tree.find_frame(path, foreign);
        Self { file, function: function.map(str::to_owned), mapping }
    }
}

/// Normalizes a location whose scope is not a file or a function.
pub(crate) fn normalize(scope: &str, location: &str) -> String {
    match scope {
        ENDPOINT => endpoint(location),
        SQL => sql(location),
        _ => location.to_owned(),
    }
}
