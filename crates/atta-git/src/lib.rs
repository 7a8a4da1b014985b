//! atta's git operations. Only the edge uses the origin. Each worker has a disposable mirror and checkouts.

mod cache;
mod checkout;
mod clean;
mod edits;
mod git;
mod git_dir;
mod mirror;
pub mod origin;
pub mod packs;
mod patches;
mod pool;
mod prune;
mod screen;
mod sealed;
mod snapshot;
mod trailers;
mod tree;

pub use cache::Cache;
pub use checkout::Checkout;
pub use clean::{Listing, SavedState, StateLabel};
pub use git::check_version;
pub use mirror::Mirror;
pub use pool::{CheckoutPool, Purpose};
pub use prune::{Pruned, Pruning, make_room};
pub use screen::{Screen, ScreenResult};
pub use sealed::{PrivateMirror, SealedCache};
pub use snapshot::{Changes, MAX_DIFF_BYTES};
pub use trailers::with_trailer;
pub use tree::{Tree, beside};
