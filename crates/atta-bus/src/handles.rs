//! The connection, and the streams and buckets that it has opened.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use async_nats::jetstream::object_store::ObjectStore;
use async_nats::jetstream::stream::Stream;
use async_nats::jetstream::{Context, kv};

/// A connection to a colony's broker. Clones share it.
#[derive(Clone)]
pub struct Bus(pub(crate) Arc<Handles>);

pub(crate) struct Handles {
    pub client: async_nats::Client,
    pub jetstream: Context,
    pub logs: Stream<()>,
    pub inputs: Stream<()>,
    pub work: Stream<()>,
    pub transcripts: Stream<()>,
    pub leases: kv::Store,
    pub state: kv::Store,
    pub blobs: Store,
    pub transfers: Store,
    pub deposits: Stream<()>,
    pub snapshots: Store,
    /// True once this connection has asked the field a question.
    pub asked_field: AtomicBool,
    /// The random text that makes the ids of this colony's ticket runs unique. It never changes.
    pub salt: OnceLock<String>,
}

pub(crate) struct Store {
    pub objects: ObjectStore,
    pub chunks: Stream<()>,
}
