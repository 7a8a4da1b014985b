//! Reviews: the ids of findings, the gates that ask people, and the revisions that people ask for.

pub(super) mod earlier;
pub(super) mod findings;
pub(super) mod gates;
pub(super) mod revision;
pub(super) mod size;
mod text;
