//! Tickets and their work items.

pub(crate) mod text;
