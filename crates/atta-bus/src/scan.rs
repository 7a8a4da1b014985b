//! Reads stored messages without consuming them.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{RawMessageError, RawMessageErrorKind, Stream};
use futures_util::TryStreamExt;
use tokio::time::timeout;

const PAGE: u64 = 1000;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Reads the messages that a consumer would get now, one page at a time.
pub(crate) struct Scan<'a> {
    stream: &'a Stream<()>,
    consumer: PullConsumer,
    pending: u64,
}

impl<'a> Scan<'a> {
    pub async fn new(stream: &'a Stream<()>, config: pull::Config) -> Result<Self> {
        let config =
            pull::Config { ack_policy: AckPolicy::None, memory_storage: true, inactive_threshold: TIMEOUT, ..config };
        let consumer = stream.create_consumer(config).await?;
        Ok(Self { stream, pending: consumer.cached_info().num_pending, consumer })
    }

    /// Returns `None` at the end, and then deletes the consumer.
    pub async fn page(&mut self) -> Result<Option<Vec<Message>>> {
        if self.pending == 0 {
            self.stream.delete_consumer(&self.consumer.cached_info().name).await?;
            return Ok(None);
        }
        let batch = self.consumer.fetch().max_messages(self.pending.min(PAGE) as usize).messages().await?;
        let page = timeout(TIMEOUT, batch.try_collect::<Vec<_>>()).await?.map_err(|error| anyhow!(error))?;
        ensure!(!page.is_empty(), "the broker stopped sending stored messages");
        self.pending = self.pending.saturating_sub(page.len() as u64);
        atta_supervisor::activity::progress();
        Ok(Some(page))
    }
}

pub(crate) fn sequence(message: &Message) -> Result<u64> {
    Ok(message.info().map_err(|error| anyhow!(error))?.stream_sequence)
}

/// Returns the first message on `subject` after a sequence number.
pub(crate) async fn next_after<I>(stream: &Stream<I>, subject: &str, after: u64) -> Result<Option<StreamMessage>> {
    found(stream.get_first_raw_message_by_subject(subject, after + 1).await)
}

pub(crate) async fn last(stream: &Stream<()>, subject: &str) -> Result<Option<StreamMessage>> {
    found(stream.get_last_raw_message_by_subject(subject).await)
}

fn found(result: Result<StreamMessage, RawMessageError>) -> Result<Option<StreamMessage>> {
    match result {
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        other => Ok(Some(other?)),
    }
}
