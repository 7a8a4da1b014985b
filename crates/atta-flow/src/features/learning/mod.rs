//! Learning: from what reviewers keep asking for to proposals, which only a person can accept.

mod proposals;
mod text;

pub use self::proposals::{FLOW, INSTRUCTIONS, OFFER_FLOW, REVIEW, change, lesson, noted, proposals, task};
pub(crate) use self::proposals::{check_proposals, decide_proposal};
pub use self::text::offer;
