//! The user's repository. atta only reads its checkout, index and branches, and only adds objects and `atta/…`
//! branches.

mod append;
mod base;
mod branch;
mod changes;
mod export;
mod file_list;
mod forge;
mod history;
mod merge;
mod preflight;
mod release_files;
mod releases;
mod repository;
mod settings;
mod signing;
mod submodules;
mod tags;

pub use base::ResolvedBase;
pub use branch::Publication;
pub use export::Exported;
pub use forge::RemoteError;
pub use history::PastCommit;
pub use merge::{Adoption, Packed};
pub use releases::ReleaseTags;
pub use repository::Origin;
pub use signing::CommitSigner;
