//! atta's git operations. Only the edge uses the origin. Each worker has a disposable mirror and checkouts.

mod checkout;
mod clean;
mod edits;
mod git;
mod git_dir;
mod mirror;
pub mod origin;
mod pool;
mod screen;
mod snapshot;

pub use checkout::Checkout;
pub use clean::{Label, Listing, Saved};
pub use git::check_version;
pub use mirror::Mirror;
pub use pool::{Purpose, Shelf};
pub use screen::{Findings, Screen};
pub use snapshot::{Changes, MAX_DIFF_BYTES};
