//! A run's pull request: what atta writes to it, and how the run reacts to CI, bots and people.

pub mod ci_log;
pub(super) mod comments;
mod describe;
pub(super) mod effects;
pub(super) mod next_action;
pub(super) mod replies;
pub mod slash_commands;
mod text;
pub(super) mod updates;
pub(super) mod writes;

pub(super) use self::describe::advice;
