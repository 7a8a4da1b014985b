//! Reads the files that users write.

mod edge;
pub(super) mod file;
mod graph;
pub(super) mod source;
#[cfg(test)]
mod tests;
