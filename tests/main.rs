//! The real binary against a real broker and real git. Only agents' replies and the model are scripted.

mod agents;
mod backends;
mod checks;
mod ci;
mod claude;
mod colony;
mod commands;
mod crashes;
mod evidence;
mod field;
mod hostile;
mod investigations;
mod learning;
mod money;
mod pauses;
mod pulls;
mod questions;
mod relay;
mod repositories;
mod screen;
mod signals;
mod suites;
mod support;
mod tickets;
