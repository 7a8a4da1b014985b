//! Pulls messages from a queue's consumer, one at a time.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::Stream;
use async_nats::{Message, StatusCode, Subject, Subscriber};
use futures_util::StreamExt;
use tokio::time::{Instant, timeout_at};

use crate::Bus;
use crate::scan::next_after;

const PULL_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Puller {
    bus: Bus,
    stream: Stream<()>,
    config: pull::Config,
    consumer: PullConsumer,
    inbox: Subject,
    replies: Subscriber,
    /// The deadline of the pending pull.
    awaited: Option<Instant>,
    /// The message that was waiting when the last pull returned nothing.
    passed_over: Option<u64>,
}

impl Bus {
    pub(crate) async fn puller(&self, stream: &Stream<()>, config: pull::Config) -> Result<Puller> {
        let consumer = self.consumer(stream, &config).await?;
        let inbox = Subject::from(self.0.client.new_inbox());
        let replies = self.0.client.subscribe(inbox.clone()).await?;
        let (bus, stream) = (self.clone(), stream.clone());
        Ok(Puller { bus, stream, config, consumer, inbox, replies, awaited: None, passed_over: None })
    }
}

impl Puller {
    /// Returns `None` if no message comes within a few seconds.
    pub async fn pull(&mut self) -> Result<Option<Message>> {
        let deadline = match self.awaited {
            Some(deadline) => deadline,
            None => self.request().await?,
        };
        let reply = timeout_at(deadline, self.replies.next()).await;
        self.awaited = None;
        // A broker that was restarted has forgotten the request.
        let Ok(reply) = reply else { return Ok(None) };
        let message = reply.context("the connection to the broker was closed")?;
        match message.status {
            None => Ok(Some(message)),
            Some(StatusCode::TIMEOUT) => {
                if let Err(error) = self.rewind().await {
                    tracing::warn!("a queue could not be checked: {error:#}");
                }
                Ok(None)
            }
            Some(status) => bail!("the broker refused a pull: {status} {}", message.description.unwrap_or_default()),
        }
    }

    /// Recreates a consumer that skips messages. A broker that is killed while a queue is empty can restart its
    /// sequence numbers. Its consumers then mistake new messages for delivered ones.
    async fn rewind(&mut self) -> Result<()> {
        let waiting = next_after(&self.stream, &self.config.filter_subject, 0).await?.map(|message| message.sequence);
        let Some(sequence) = std::mem::replace(&mut self.passed_over, waiting).filter(|_| waiting.is_some()) else {
            return Ok(());
        };
        let info = self.consumer.info().await?;
        if Some(sequence) == waiting && sequence <= info.ack_floor.stream_sequence {
            tracing::warn!(queue = info.name, "the broker has lost its place in a queue, which is read from its start");
            self.stream.delete_consumer(&info.name).await?;
            self.consumer = self.bus.consumer(&self.stream, &self.config).await?;
        }
        Ok(())
    }

    async fn request(&mut self) -> Result<Instant> {
        let request = pull::BatchConfig { batch: 1, expires: Some(PULL_TIMEOUT), ..Default::default() };
        self.consumer.request_batch(request, self.inbox.clone()).await?;
        Ok(*self.awaited.insert(Instant::now() + PULL_TIMEOUT + Duration::from_secs(1)))
    }
}
