//! Tickets: reading one as a task, listing those that are due, and starting their runs.

mod attachments;
mod blockers;
pub(super) mod claims;
pub(super) mod facts;
pub(super) mod file_tasks;
pub(super) mod list;
mod open_pull;
pub(super) mod read;
pub(super) mod schedule;
