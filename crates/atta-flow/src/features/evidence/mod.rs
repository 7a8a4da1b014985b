//! Evidence that a change does what its ticket asks. atta reads it test by test from checks that it ran itself.

pub(super) mod gates;
pub mod inline;
pub mod lint;
pub(super) mod order;
pub mod pairs;
mod rules;
mod steps;
mod take;
pub(super) mod text;

pub use self::order::{needs_no_new_test, starts_from_base};
pub use self::rules::{after, before, is_weak, still_red, tampers};
pub(crate) use self::steps::NOT_STARTED;
pub use self::steps::{steps_after, steps_before};
pub use self::take::Take;
pub use self::text::describe;
