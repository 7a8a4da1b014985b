//! The supervisor tree, bad inputs and what the broker stores.

mod bad_inputs;
mod raw_broker;
mod saved_lists;
mod storage;
mod supervision;
