//! The one rule that judges a check, in every flow: it is compared with what the same command gave without the change.

pub(super) mod baseline;
mod judge;
mod outcomes;
mod reference;
mod removal;
mod varying;

pub use self::judge::{Doubt, Judgement, Standard, Try, judge};
pub use self::outcomes::Tests;
pub(crate) use self::outcomes::first_of_name;
pub use self::reference::Reference;
