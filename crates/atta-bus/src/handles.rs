//! The connection, and the streams and buckets that it has opened.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Result};
use async_nats::jetstream::Context;
use async_nats::jetstream::object_store::ObjectStore;
use async_nats::jetstream::stream::Stream;

use crate::bucket::Bucket;
use crate::clerk_client::ClerkClient;

/// A connection to a colony's broker. Clones share it.
#[derive(Clone)]
pub struct Bus(pub(crate) Arc<Handles>);

pub(crate) struct Handles {
    pub client: async_nats::Client,
    pub jetstream: Context,
    /// This is set in a pool's account, which cannot reach JetStream.
    pub clerk: Option<Arc<ClerkClient>>,
    pub logs: Stream<()>,
    pub inputs: Stream<()>,
    pub work: Stream<()>,
    pub transcripts: Stream<()>,
    pub leases: Bucket,
    pub state: Bucket,
    pub blobs: Store,
    pub transfers: Store,
    pub deposits: Stream<()>,
    pub snapshots: Store,
    /// True once this connection has asked the field a question.
    pub asked_field: AtomicBool,
    /// The random text that makes the ids of this colony's ticket runs unique. It never changes.
    pub salt: OnceLock<String>,
    pub permit_key: OnceLock<String>,
}

pub(crate) struct Store {
    pub objects: Option<ObjectStore>,
    pub chunks: Stream<()>,
}

impl Store {
    pub fn objects(&self) -> Result<&ObjectStore> {
        self.objects.as_ref().context("a pool's account may not do that with blobs")
    }
}
