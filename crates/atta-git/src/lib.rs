//! Git: the origin that only the edge talks to, and each worker's disposable mirror and checkouts.

mod checkout;
mod clean;
mod edits;
mod git;
mod git_dir;
mod mirror;
pub mod origin;
mod screen;
mod snapshot;
mod warm;

pub use checkout::Checkout;
pub use clean::{Label, Listing, Saved};
pub use git::check_version;
pub use mirror::Mirror;
pub use screen::{Findings, Screen};
pub use snapshot::{Changes, MAX_DIFF_BYTES};
pub use warm::{Purpose, Shelf};
