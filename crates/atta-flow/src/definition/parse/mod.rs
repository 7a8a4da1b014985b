//! Reads the files that users write.

mod edge;
pub(super) mod file;
mod graph;
#[cfg(test)]
mod tests;
