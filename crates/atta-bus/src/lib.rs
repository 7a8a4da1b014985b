//! JetStream as atta uses it: run logs, queues, leases, shared state and blobs.

mod backup;
mod blobs;
mod calls;
mod connect;
mod consumers;
mod deposits;
mod field;
mod handles;
mod index;
mod keys;
mod leases;
mod logs;
mod presence;
mod queues;
mod random;
mod scan;
mod set_aside;
mod state;
mod streams;
mod subjects;
mod transcripts;

pub use atta_flow::model::Sender;
pub use backup::Backup;
pub use blobs::Unreadable;
pub use calls::{Call, Calls, QUERY_TIMEOUT, query_result};
pub use connect::{Address, BrokerTooOld, OLDEST_SERVER, check_version};
pub use deposits::Folded;
pub use handles::Bus;
pub use index::{Index, SharedIndex};
pub use keys::{Mark, RateLimit, Schedule, TimeKey};
pub use leases::{HeldLease, LeaseState};
pub use logs::{Journal, LogHead};
pub use queues::{Queue, QueuedMessage, WaitingOrder};
pub use random::random_id;
pub use state::Stored;
pub use subjects::{Lane, RunKey};
