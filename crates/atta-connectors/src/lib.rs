//! Connectors to forges, trackers, chat and sources of signals. A connector keeps no important state, and the caller
//! decides when to retry.

pub mod chat;
mod environment;
mod error;
pub mod forge;
pub mod http;
mod json;
pub mod oidc;
pub mod signals;
pub mod signature;
mod throttle;
pub mod tracker;

pub use environment::Environment;
pub use error::{Error, Result};
pub use throttle::{Allowance, LocalThrottle, Pace, PatientThrottle, Throttle};

/// Returns the start of `text`, in at most `bytes` bytes.
fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
