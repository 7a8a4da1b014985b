//! Tickets: reading one as a task, listing those that are due, and starting their runs.

pub(super) mod file_tasks;
pub(super) mod list;
pub(super) mod read;
pub(super) mod schedule;
