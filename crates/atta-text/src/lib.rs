//! atta's messages, and the text helpers that every other crate may use. Nothing here has a clock, randomness or I/O.

mod csv;
mod decode;
pub mod front_matter;
mod gist;
pub mod host;
mod json_reader;
mod language;
mod local_paths;
pub mod markdown;
pub mod marker;
mod media;
mod message;
pub mod patch;
mod path_pattern;
mod pattern;
mod plain;
mod settings_size;
mod text_reader;
mod units;
mod word_list;

pub use csv::csv;
pub use decode::{Decoded, NotText, decode, decode_damaged, decode_lossy};
pub use gist::Gist;
pub use json_reader::{JsonMistake, JsonReader};
pub use language::Language;
pub use local_paths::without_local_paths;
pub use media::{Media, ending_of};
pub use path_pattern::PathPattern;
pub use plain::{fenced, fold, headline, is_hex, is_name, narrow, slug, some_of, suggest, tail};
pub use settings_size::{MAX_SETTINGS_BYTES, check_settings_size};
pub use text_reader::TextReader;
pub use units::{age, ago, dollars};
pub use word_list::is_one_of;

/// The macros of this crate expand to these. Other code has no use for them.
#[doc(hidden)]
pub mod __macros {
    pub use regex::Regex;

    pub use crate::message::{Argument, AsData, AsText, render};
    pub use crate::pattern::compile;
}
