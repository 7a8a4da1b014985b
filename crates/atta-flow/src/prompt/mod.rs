//! What a role is told, and what it may answer.

mod render;
mod result;

pub use self::render::*;
pub use self::result::{MAX_RESULT_BYTES, check_size, validate};
