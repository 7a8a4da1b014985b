//! The run's branch: when the work is pushed, what the screen withholds, and people's commits on it.

mod commits;
pub(super) mod push;
pub(super) mod screen;
mod text;

pub(super) use self::commits::{after_new_commits, commit_message_advice, is_delivering, order};
