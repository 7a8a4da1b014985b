//! What users define in a release: flows, roles and review criteria.

pub mod criteria;
mod flow;
pub mod observer;
mod parse;
pub mod role;
mod verdict_schema;

pub use self::flow::*;
pub use self::parse::file::Known;
pub use self::parse::source::Source;
