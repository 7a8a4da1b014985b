//! The real binary against a real broker and real git. Only agents' replies and the model are scripted.

mod agents;
mod checks;
mod claude;
mod colony;
mod commands;
mod crashes;
mod money;
mod questions;
mod relay;
mod repositories;
mod support;
