//! A triage run: the integrator judges one hot location, and atta files an issue for it if it needs one.

mod about;
mod class;
mod issue;
mod owners;
pub(super) mod steps;

pub use self::about::findings;
pub use self::class::{Class, FLOW, NEEDS_PERSON, class, filed, of, reasoning};
pub use self::issue::issue;
pub use self::owners::{OWNER_FILES, owners};
