//! JetStream as atta uses it: run logs, queues, leases and blobs.

mod backup;
mod blobs;
mod calls;
mod connect;
mod consumers;
mod deposits;
mod field;
mod index;
mod leases;
mod logs;
mod presence;
mod queues;
mod scan;
mod state;
mod streams;
mod subjects;
mod transcripts;

use async_nats::jetstream::stream::Stream;
use async_nats::jetstream::{Context, kv};
pub use backup::Backup;
pub use calls::{Call, Calls};
pub use connect::{Address, OLDEST_SERVER, check_version};
pub use deposits::Folded;
pub use index::Index;
pub use leases::{Held, LeaseState};
pub use logs::{Journal, LogHead};
pub use queues::{Delivery, Queue, Waiting};
pub use state::Stored;
pub use subjects::{Lane, RunKey, Source};

/// A connection to a colony's broker. Clones share it.
#[derive(Clone)]
pub struct Bus(std::sync::Arc<Handles>);

struct Handles {
    client: async_nats::Client,
    jetstream: Context,
    logs: Stream<()>,
    inputs: Stream<()>,
    work: Stream<()>,
    transcripts: Stream<()>,
    leases: kv::Store,
    state: kv::Store,
    blobs: blobs::Store,
    transfers: blobs::Store,
    deposits: Stream<()>,
    snapshots: blobs::Store,
    asked_keeper: std::sync::atomic::AtomicBool,
}

/// Random lower-case letters and digits, without those that are easily confused.
pub fn random_id(length: usize) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let mut bytes = vec![0; length];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    bytes.into_iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}
