//! Pulls messages from a queue's consumer, one at a time.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::Stream;
use async_nats::{Message, StatusCode, Subject, Subscriber};
use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::Bus;
use crate::scan::next_after;

const PULL_TIMEOUT: Duration = Duration::from_secs(2);
const PATIENT_TIMEOUT: Duration = Duration::from_secs(600);
/// A pull counts as lost if the broker's reply is this late.
const GRACE: Duration = Duration::from_secs(1);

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
    /// With this, a pull lasts long, and each change is a reason to check that the broker still has the pull.
    pub wake: Option<watch::Receiver<()>>,
}

impl Bus {
    pub(crate) async fn puller(&self, stream: &Stream<()>, config: pull::Config) -> Result<Puller> {
        let consumer = self.consumer(stream, &config).await?;
        let (inbox, replies) = self.new_inbox().await?;
        let (bus, stream) = (self.clone(), stream.clone());
        Ok(Puller { bus, stream, config, consumer, inbox, replies, awaited: None, passed_over: None, wake: None })
    }

    async fn new_inbox(&self) -> Result<(Subject, Subscriber)> {
        let inbox = Subject::from(self.0.client.new_inbox());
        Ok((inbox.clone(), self.0.client.subscribe(inbox).await?))
    }
}

impl Puller {
    /// Returns `None` if no message comes in time.
    pub async fn pull(&mut self) -> Result<Option<Message>> {
        let deadline = match self.awaited {
            Some(deadline) => deadline,
            None => self.request().await?,
        };
        let woken = OptionFuture::from(self.wake.as_mut().map(watch::Receiver::changed));
        let reply = tokio::select! {
            biased;
            reply = self.replies.next() => Some(reply.context("the connection to the broker was closed")?),
            () = sleep_until(deadline) => None,
            Some(Ok(())) = woken => {
                if !matches!(self.waiting().await, Ok(None)) {
                    self.awaited = Some(deadline.min(Instant::now() + GRACE));
                }
                return Ok(None);
            }
        };
        self.awaited = None;
        match reply.as_ref().map(|message| (message.status, message.description.as_deref())) {
            Some((None, _)) => return Ok(reply),
            Some((Some(StatusCode::TIMEOUT), _)) => {}
            Some((Some(status), why)) => bail!("the broker refused a pull: {status} {}", why.unwrap_or_default()),
            // A broker that was restarted has forgotten the request. Any other broker drops it with its inbox.
            None => (self.inbox, self.replies) = self.bus.new_inbox().await?,
        }
        if self.bus.connected()
            && let Err(error) = Box::pin(self.rewind()).await
        {
            tracing::warn!("a queue could not be checked: {error:#}");
        }
        Ok(None)
    }

    /// Returns the sequence number of the queue's first message.
    async fn waiting(&self) -> Result<Option<u64>> {
        Ok(next_after(&self.stream, &self.config.filter_subject, 0).await?.map(|message| message.sequence))
    }

    /// Recreates a consumer that skips messages. A broker that is killed while a queue is empty can restart its
    /// sequence numbers. Its consumers then mistake new messages for delivered ones.
    async fn rewind(&mut self) -> Result<()> {
        let waiting = self.waiting().await?;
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
        let timeout = if self.wake.is_some() { PATIENT_TIMEOUT } else { PULL_TIMEOUT };
        let request = pull::BatchConfig { batch: 1, expires: Some(timeout), ..Default::default() };
        self.consumer.request_batch(request, self.inbox.clone()).await?;
        Ok(*self.awaited.insert(Instant::now() + timeout + GRACE))
    }
}
