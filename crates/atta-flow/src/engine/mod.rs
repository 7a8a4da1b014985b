//! Decides what an input leads to. An input may come twice, late or out of order.
//!
//! The engine knows steps, attempts, edges, retries and limits. It names no feature: whatever is particular to pull
//! requests, tickets or reviews comes through the functions of `features/mod.rs`.

pub mod accounts;
mod advance;
mod brief;
mod budget;
mod commands;
mod decide;
mod decision;
mod edges;
mod orders;
pub mod pool_lease;
mod reports;
mod retry;
mod steps;
mod timers;
mod upkeep;

pub use self::decide::decide;
pub use self::orders::order;
pub use self::timers::stable_release;
