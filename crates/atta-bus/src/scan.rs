//! Reads stored messages without consuming them.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_nats::datetime::DateTime;
use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{RawMessageError, RawMessageErrorKind, Stream};
use futures_util::TryStreamExt;
use tokio::time::timeout;

const PAGE: u64 = 1000;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Reads the messages that a consumer would get now, one page at a time.
pub(crate) struct Scan<'a, I = ()> {
    stream: &'a Stream<I>,
    consumer: PullConsumer,
    pending: u64,
    received: u64,
}

impl<'a, I> Scan<'a, I> {
    pub async fn new(stream: &'a Stream<I>, config: pull::Config) -> Result<Self> {
        let config =
            pull::Config { ack_policy: AckPolicy::None, memory_storage: true, inactive_threshold: TIMEOUT, ..config };
        let consumer = stream.create_consumer(config).await?;
        Ok(Self { stream, pending: consumer.cached_info().num_pending, received: 0, consumer })
    }

    /// Returns `None` at the end, and then deletes the consumer.
    pub async fn page(&mut self) -> Result<Option<Vec<Message>>> {
        if self.pending == 0 {
            self.stream.delete_consumer(&self.consumer.cached_info().name).await?;
            return Ok(None);
        }
        let batch = self.consumer.fetch().max_messages(self.pending.min(PAGE) as usize).messages().await?;
        let page = timeout(TIMEOUT, batch.try_collect::<Vec<_>>()).await?.map_err(|error| anyhow!(error))?;
        let last = page.last().context("the broker stopped sending stored messages")?;
        self.received += page.len() as u64;
        // Nothing is acknowledged, so what a broken connection has lost is not sent again.
        let sent = last.info().map_err(|error| anyhow!(error))?.consumer_sequence;
        ensure!(sent == self.received, "some stored messages were lost on their way from the broker");
        self.pending = self.pending.saturating_sub(page.len() as u64);
        atta_supervisor::activity::progress();
        Ok(Some(page))
    }
}

/// Passes on every message on `subject`, also those that arrive meanwhile. So it misses no key that is being replaced.
pub(crate) async fn read_all<I>(
    stream: &Stream<I>,
    subject: String,
    mut take: impl FnMut(StreamMessage),
) -> Result<()> {
    let config = pull::Config { filter_subject: subject.clone(), ..Default::default() };
    let (mut scan, mut after) = (Scan::new(stream, config).await?, 0);
    while let Some(page) = scan.page().await? {
        for message in page {
            let info = message.info().map_err(|error| anyhow!(error))?;
            let (sequence, time) = (info.stream_sequence, info.published);
            let async_nats::Message { subject, headers, payload, .. } = message.message;
            take(StreamMessage { subject, sequence, headers: headers.unwrap_or_default(), payload, time });
            after = sequence;
        }
    }
    read_rest(stream, &subject, after, take).await
}

/// Passes on the messages after a sequence number, with a request for each.
pub(crate) async fn read_rest<I>(
    stream: &Stream<I>,
    subject: &str,
    mut after: u64,
    mut take: impl FnMut(StreamMessage),
) -> Result<()> {
    while let Some(message) = next_after(stream, subject, after).await? {
        after = message.sequence;
        take(message);
        atta_supervisor::activity::progress();
    }
    Ok(())
}

pub(crate) fn micros(time: DateTime) -> i64 {
    (time.unix_timestamp_nanos() / 1000) as i64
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
