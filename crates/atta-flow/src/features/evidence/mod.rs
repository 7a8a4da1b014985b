//! Evidence that a change does what its ticket asks. atta reads it test by test from checks that it ran itself.

pub(super) mod gates;
pub mod inline;
pub(super) mod order;
mod rules;
mod take;
pub(super) mod text;

pub use self::order::{needs_no_new_test, starts_from_base};
pub use self::rules::{after, before, is_weak, still_red, tampers};
pub use self::take::Take;
pub use self::text::describe;
