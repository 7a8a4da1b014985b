//! Reads stored messages without taking them.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::{AckPolicy, pull};
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{RawMessageError, RawMessageErrorKind, Stream};
use futures_util::TryStreamExt;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(30);

/// The messages that the consumer `config` would get now, in order.
pub(crate) async fn scan(stream: &Stream<()>, config: pull::Config) -> Result<Vec<Message>> {
    let config =
        pull::Config { ack_policy: AckPolicy::None, memory_storage: true, inactive_threshold: PATIENCE, ..config };
    let consumer = stream.create_consumer(config).await?;
    let (mut messages, mut pending) = (Vec::new(), consumer.cached_info().num_pending);
    while pending > 0 {
        let known = messages.len();
        let batch = consumer.fetch().max_messages(pending.min(1000) as usize).messages().await?;
        messages.extend(timeout(PATIENCE, batch.try_collect::<Vec<_>>()).await?.map_err(|error| anyhow!(error))?);
        ensure!(messages.len() > known, "the broker stopped sending stored messages");
        pending = pending.saturating_sub((messages.len() - known) as u64);
    }
    stream.delete_consumer(&consumer.cached_info().name).await?;
    Ok(messages)
}

pub(crate) fn sequence(message: &Message) -> Result<u64> {
    Ok(message.info().map_err(|error| anyhow!(error))?.stream_sequence)
}

/// The first message on `subject` after a sequence number.
pub(crate) async fn next_after(stream: &Stream<()>, subject: &str, after: u64) -> Result<Option<StreamMessage>> {
    found(stream.get_first_raw_message_by_subject(subject, after + 1).await)
}

fn found(result: Result<StreamMessage, RawMessageError>) -> Result<Option<StreamMessage>> {
    match result {
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        other => Ok(Some(other?)),
    }
}
