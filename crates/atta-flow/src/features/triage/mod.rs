//! A triage run: the integrator judges a hot location and those related to it. If the matter needs an issue, atta files
//! one or joins one that exists.

mod about;
mod class;
mod issue;
mod join;
mod judgement;
mod owners;
pub(super) mod steps;

pub use self::about::{findings, place_key, places};
pub(crate) use self::class::owners_of_issue;
pub use self::class::{Class, FLOW, NEEDS_PERSON, class, filed, followed, is_gone, of, reasoning};
pub use self::issue::issue;
pub(crate) use self::join::add_found_issues;
pub use self::join::joined;
pub use self::owners::{OWNER_FILES, owners, owners_and_addresses};
