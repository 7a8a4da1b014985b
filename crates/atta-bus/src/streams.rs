//! The colony's streams and buckets. The engine creates them, and all other processes wait for them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use async_nats::jetstream::context::GetStreamErrorKind;
use async_nats::jetstream::stream::{Config, Info, RetentionPolicy, Stream};
use async_nats::jetstream::{self, Context, ErrorCode, kv, object_store};
use atta_text::english;
use atta_wire::Problem;
use tokio::time::{Instant, sleep};

use crate::bucket::Bucket;
use crate::clerk_client::ClerkClient;
use crate::handles::{Handles, Store};
use crate::subjects::{DEPOSIT, INPUT, LOG, TRANSCRIPT, WORK};

const DAY: Duration = Duration::from_secs(24 * 3600);
const FOREVER: Duration = Duration::ZERO;
/// An order expires after this time. The sweeper queues it again if it is still needed.
const ORDER_AGE: Duration = DAY;
/// Leases and large payloads outlast their orders, so a late duplicate of an order still finds them.
const ORDER_DATA_AGE: Duration = DAY.saturating_mul(2);
/// A script may start the engine and a command at the same moment, so the command waits this long for each stream.
const TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) const WORK_STREAM: &str = "ATTA_WORK";
/// While a restore replaces the other streams, that one has this description.
pub(crate) const RESTORING: &str = "A restore has begun and has not finished.";

pub(crate) fn is_marked(stream: &Info) -> bool {
    stream.config.description.as_deref() == Some(RESTORING)
}

/// What a process does about a stream that the broker does not have.
#[derive(Clone, Copy)]
pub(crate) enum IfMissing {
    Create {
        replicas: usize,
    },
    Wait,
    /// Like `Create`, and a restore that was interrupted is no obstacle.
    Restore {
        replicas: usize,
    },
}

/// With a clerk, this sends no request.
pub(crate) async fn open(
    client: async_nats::Client,
    if_missing: IfMissing,
    clerk: Option<Arc<ClerkClient>>,
) -> Result<Handles> {
    let opener = Opener { js: jetstream::new(client.clone()), if_missing, clerk };
    Ok(Handles {
        logs: opener.stream("ATTA_LOGS", LOG, RetentionPolicy::Limits, FOREVER).await?,
        inputs: opener.stream("ATTA_INPUTS", INPUT, RetentionPolicy::WorkQueue, FOREVER).await?,
        work: opener.stream(WORK_STREAM, WORK, RetentionPolicy::WorkQueue, ORDER_AGE).await?,
        transcripts: opener.stream("ATTA_TRANSCRIPTS", TRANSCRIPT, RetentionPolicy::Limits, FOREVER).await?,
        leases: opener.bucket("atta_leases", ORDER_DATA_AGE).await?,
        state: opener.bucket("atta_state", FOREVER).await?,
        blobs: opener.store("atta_blobs", FOREVER).await?,
        transfers: opener.store("atta_transfers", ORDER_DATA_AGE).await?,
        deposits: opener.stream("ATTA_DEPOSITS", DEPOSIT, RetentionPolicy::Limits, FOREVER).await?,
        snapshots: opener.store("atta_field", FOREVER).await?,
        asked_field: false.into(),
        salt: Default::default(),
        permit_key: Default::default(),
        clerk: opener.clerk,
        jetstream: opener.js,
        client,
    })
}

/// Only the broker's own "not found" counts as missing. A time-out says nothing about the stream.
pub(crate) async fn find_stream(js: &Context, name: &str) -> Result<Option<Info>> {
    let error = match js.get_stream(name).await {
        Ok(found) => return Ok(Some(found.cached_info().clone())),
        Err(error) => error,
    };
    match error.kind() {
        GetStreamErrorKind::JetStream(cause) if cause.error_code() == ErrorCode::STREAM_NOT_FOUND => Ok(None),
        _ => Err(error.into()),
    }
}

struct Opener {
    js: Context,
    if_missing: IfMissing,
    clerk: Option<Arc<ClerkClient>>,
}

impl Opener {
    async fn exists(&self, stream: &str) -> Result<bool> {
        match find_stream(&self.js, stream).await? {
            Some(found) if is_marked(&found) && !matches!(self.if_missing, IfMissing::Restore { .. }) => {
                bail!(Problem::new(english!("cli.half_restored"), english!("cli.half_restored_hint")))
            }
            found => Ok(found.is_some()),
        }
    }

    /// Returns the number of replicas if this process must create the stream, and `None` once the stream exists.
    async fn replicas_to_create(&self, stream: &str) -> Result<Option<usize>> {
        let deadline = Instant::now() + TIMEOUT;
        while self.clerk.is_none() && !self.exists(stream).await? {
            // A restore may have left this stream missing, and looking at the marked one then fails.
            self.exists(WORK_STREAM).await?;
            match self.if_missing {
                IfMissing::Create { replicas } | IfMissing::Restore { replicas } => return Ok(Some(replicas)),
                IfMissing::Wait if Instant::now() < deadline => sleep(Duration::from_millis(100)).await,
                IfMissing::Wait => {
                    let message = format!("no engine has created the stream {stream} on this broker yet");
                    let hint = "start `atta serve` or `atta serve --groups engine` of this version, and read its log";
                    return Err(Problem::new(message, hint).into());
                }
            }
        }
        Ok(None)
    }

    async fn stream(
        &self,
        name: &str,
        prefix: &str,
        retention: RetentionPolicy,
        max_age: Duration,
    ) -> Result<Stream<()>> {
        if let Some(num_replicas) = self.replicas_to_create(name).await? {
            let (name, subjects) = (name.to_owned(), vec![format!("{prefix}.>")]);
            self.js
                .create_stream(Config { name, subjects, retention, max_age, num_replicas, ..Config::default() })
                .await?;
        }
        Ok(self.js.get_stream_no_info(name).await?)
    }

    async fn bucket(&self, name: &str, max_age: Duration) -> Result<Bucket> {
        if let Some(clerk) = &self.clerk {
            return Ok(Bucket::Relayed(clerk.clone()));
        }
        let store = match self.replicas_to_create(&format!("KV_{name}")).await? {
            Some(num_replicas) => {
                let config =
                    kv::Config { bucket: name.to_owned(), history: 1, max_age, num_replicas, ..Default::default() };
                self.js.create_key_value(config).await?
            }
            None => self.js.get_key_value(name).await?,
        };
        Ok(Bucket::Direct(store.into()))
    }

    async fn store(&self, name: &str, max_age: Duration) -> Result<Store> {
        let stream = format!("OBJ_{name}");
        let objects = match self.replicas_to_create(&stream).await? {
            Some(num_replicas) => {
                let config =
                    object_store::Config { bucket: name.to_owned(), max_age, num_replicas, ..Default::default() };
                Some(self.js.create_object_store(config).await?)
            }
            None if self.clerk.is_some() => None,
            None => Some(self.js.get_object_store(name).await?),
        };
        Ok(Store { objects, chunks: self.js.get_stream_no_info(stream).await? })
    }
}
