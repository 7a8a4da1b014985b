//! A check that proves nothing never leads to `done` without a person's approval.

mod approvals;
mod text;
pub(super) mod wait;

pub use self::approvals::{consults_approvals, update_approvals};
