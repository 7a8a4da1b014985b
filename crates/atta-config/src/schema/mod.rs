//! The tables of `atta.toml`, one file for each.

pub mod agents;
pub mod canary;
pub mod chat;
pub mod checks;
pub mod colony;
pub mod console;
pub mod conventions;
pub mod field;
pub mod forge;
pub mod git;
pub mod integrator;
pub mod limits;
pub mod mcp;
pub mod observers;
pub mod people;
pub mod ports;
pub mod prices;
pub mod sandbox;
pub mod screen;
pub mod services;
pub mod strengths;
pub mod timing;
pub mod tracker;
pub mod values;
pub mod webhooks;
