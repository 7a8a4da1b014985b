//! Reads and writes a test's own broker directly, to store what no version of atta would write.

use async_nats::HeaderMap;
use async_nats::jetstream::{self, Context};
use atta_bus::{Address, Bus};
use atta_wire::{Event, Message, Record, event};
use tokio::runtime::Runtime;

use crate::support::{Running, World};

pub struct RawBroker {
    pub bus: Bus,
    pub jetstream: Context,
    runtime: Runtime,
    _server: Running,
}

impl RawBroker {
    pub fn start(world: &mut World) -> Self {
        let (_server, url) = world.own_broker();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (jetstream, bus) = runtime.block_on(async {
            let jetstream = jetstream::new(async_nats::connect(&url).await.unwrap());
            (jetstream, Bus::create(&Address { url, ..Address::default() }).await.unwrap())
        });
        Self { bus, jetstream, runtime, _server }
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    pub fn store(&self, subject: &str, headers: HeaderMap, payload: Vec<u8>) {
        self.wait(async {
            let sent = self.jetstream.publish_with_headers(subject.to_owned(), headers, payload.into()).await;
            sent.unwrap().await.unwrap();
        });
    }

    /// Appends a record that has no summary, so the sweeper takes its run for a running one.
    pub fn append(&self, repo: &str, run: &str, events: Vec<event::Kind>) {
        self.append_at(atta_client::now(), repo, run, events);
    }

    pub fn append_at(&self, at: i64, repo: &str, run: &str, events: Vec<event::Kind>) {
        let events = events.into_iter().map(|kind| Event { kind: Some(kind) }).collect();
        let record = Record { format: 1, at, events, ..Record::default() };
        self.store(&format!("atta.v1.log.{repo}.{run}"), HeaderMap::new(), record.encode_to_vec());
    }

    /// Returns the sequence number and the payload of the first message on a subject.
    pub fn first(&self, stream: &str, subject: &str) -> Option<(u64, Vec<u8>)> {
        self.wait(async {
            let stream = self.jetstream.get_stream(stream).await.unwrap();
            let message = stream.get_first_raw_message_by_subject(subject, 0).await.ok()?;
            Some((message.sequence, message.payload.to_vec()))
        })
    }
}
