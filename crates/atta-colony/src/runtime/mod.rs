//! The worker process: its settings, what its actors share, and the actors that every worker has.

mod disk;
pub(crate) mod heartbeat;
pub(crate) mod http;
pub(crate) mod lookout;
pub(crate) mod lost_state;
pub(crate) mod memory;
pub(crate) mod news;
pub(crate) mod peers;
pub(crate) mod process;
pub(crate) mod rounds;
pub(crate) mod settings;
mod state_guard;
pub(crate) mod suspend;
