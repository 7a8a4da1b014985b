//! A run's ticket: its work items' commits, its stage in the tracker, and edits that people make during the run.

pub(super) mod changes;
pub mod claims;
pub(super) mod effects;
pub mod labels;
pub(crate) mod plan;
pub(super) mod text;
pub(super) mod writes;

pub use self::changes::is_watched;
