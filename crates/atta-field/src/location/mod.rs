//! Normalizes locations, so that signals about the same place add up.

mod endpoint;
mod frame;
mod handler;
mod layout;
mod library;
mod nature;
mod path;
mod service;
mod sql;
mod tree;

pub use endpoint::endpoint;
pub use frame::Frame;
pub(crate) use handler::handler;
pub use layout::{Base, Layout, upwards};
pub(crate) use nature::{is_generated, is_vendored};
pub use nature::{is_source, is_test};
pub use sql::sql;
pub use tree::{Mapping, Tree};

pub const FILE: &str = "file";
pub const FUNCTION: &str = "function";
pub const ENDPOINT: &str = "endpoint";
pub const SQL: &str = "sql";
pub const FOLDER: &str = "folder";
pub const FINGERPRINT: &str = "fingerprint";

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

/// Returns the words in lower case that tell an endpoint or a query from others: its route's fixed parts, or its tables.
pub fn words_of(scope: &str, location: &str) -> Vec<String> {
    let name = normalize(scope, location).to_lowercase();
    let is_telling = |word: &&str| word.len() > 2 && !["api", "{id}"].contains(word);
    let words = match scope {
        ENDPOINT => Vec::from_iter(name.split('/').skip(1)),
        SQL => {
            let words = Vec::from_iter(name.split([' ', ',', '(', ')']));
            let named = words.windows(2).filter(|pair| ["from", "join", "into", "update"].contains(&pair[0]));
            named.filter_map(|pair| pair[1].rsplit('.').next()).collect()
        }
        _ => Vec::new(),
    };
    words.into_iter().filter(is_telling).take(8).map(str::to_owned).collect()
}

/// Lists the folders that hold a file, the innermost first.
pub fn folders_of(file: &str) -> impl Iterator<Item = &str> {
    file.rmatch_indices('/').map(|(end, _)| &file[..end])
}
