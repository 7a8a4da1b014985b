//! Measures how time and memory depend on the size of each input.

pub mod growth;
pub mod memory;
mod shapes;
