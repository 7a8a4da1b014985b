//! The small types that all other modules share.

pub mod path;
