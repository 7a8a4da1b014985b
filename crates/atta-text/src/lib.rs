//! Text helpers that every other crate may use. Nothing here has a clock, randomness or I/O.

mod language;
pub mod markdown;
mod plain;
mod word_list;

pub use language::Language;
pub use plain::{Gist, decode, fenced, fold, headline, is_hex, is_name, narrow, slug, some_of, suggest, tail};
pub use word_list::is_one_of;
