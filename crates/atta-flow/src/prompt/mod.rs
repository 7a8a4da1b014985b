//! What a role is told, and what it may answer.

mod diff;
mod failures;
mod hand_over;
mod render;
mod result;

pub use self::diff::Diff;
pub use self::hand_over::{Attachment, Logs};
pub use self::render::*;
pub use self::result::{MAX_RESULT_BYTES, check_size, validate};
