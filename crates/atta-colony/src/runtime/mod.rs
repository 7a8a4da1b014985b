//! The worker process: its settings, what its actors share, and their supervisor tree.

pub(crate) mod activity;
pub(crate) mod heartbeat;
pub(crate) mod http;
pub(crate) mod lock;
pub(crate) mod memory;
pub(crate) mod peers;
pub(crate) mod process;
pub(crate) mod settings;
pub(crate) mod supervisor;
pub(crate) mod suspend;
