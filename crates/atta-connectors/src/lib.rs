//! Forges, trackers, chat and signals. Connectors keep nothing that matters: the caller decides when to try again.

pub mod chat;
mod error;
pub mod forge;
pub mod http;
mod json;
pub mod signals;
mod throttle;
pub mod tracker;

pub use error::{Error, Result};
pub use throttle::{LocalThrottle, Throttle};

/// The beginning of `text`, in at most `bytes` bytes.
fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
