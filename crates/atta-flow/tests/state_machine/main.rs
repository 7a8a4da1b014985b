//! Tests the rules of every built-in flow on the pure engine, with no process, clock or file.
//!
//! `harness` plays the workers, the forge and the people. Each test asserts on what they can see: the run's JSON view,
//! the orders, the prompts and the writes. `random` sends inputs twice, late, out of order and from the wrong sender.

mod briefs;
mod budgets;
mod candidates;
mod causes;
mod colleague;
mod criteria;
mod effort;
mod failures;
mod harness;
mod investigations;
mod learning;
mod pulls;
mod questions;
mod random;
mod relay;
mod resolve;
mod rollback;
mod sealed;
mod steering;
mod tickets;
mod triage;
mod unproven;
