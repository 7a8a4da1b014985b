//! The two work queues: inputs for the conductor, and orders for workers. Either may deliver twice.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::Stream;
use async_nats::{StatusCode, Subject, Subscriber};
use atta_wire::{Input, Message, Order};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use tokio::time::{Instant, timeout_at};

use crate::Bus;
use crate::blobs::Life;
use crate::consumers::{conductor, of_lane};
use crate::scan::next_after;
use crate::subjects::{INPUT, Lane, RunKey, Source, WORK};

const TRACE_HEADER: &str = "traceparent";
const PULL_LASTS: Duration = Duration::from_secs(2);

pub struct Queue {
    bus: Bus,
    stream: Stream<()>,
    config: pull::Config,
    consumer: PullConsumer,
    inbox: Subject,
    replies: Subscriber,
    /// When the request that is out should have been answered.
    awaited: Option<Instant>,
    /// The message that waited when the last pull came back empty.
    passed_over: Option<u64>,
}

pub struct Waiting {
    pub pool: String,
    pub track: String,
    pub lane: String,
    pub key: RunKey,
}

pub struct Delivery {
    bus: Bus,
    message: async_nats::Message,
}

impl Bus {
    pub async fn send_input(&self, source: Source, key: &RunKey, input: &Input) -> Result<()> {
        self.store(format!("{INPUT}.{}.{key}", source.token()), input, Life::Kept).await
    }

    pub async fn input_waits(&self, key: &RunKey) -> Result<bool> {
        Ok(next_after(&self.0.inputs, &format!("{INPUT}.*.{key}"), 0).await?.is_some())
    }

    pub async fn inputs(&self) -> Result<Queue> {
        self.queue(&self.0.inputs, conductor()).await
    }

    /// `trace` is a W3C `traceparent`.
    pub async fn send_order(&self, lane: Lane<'_>, order: &Order, trace: &str) -> Result<()> {
        let (mut headers, payload) = self.pack(order, Life::Passing).await?;
        headers.insert(TRACE_HEADER, trace);
        self.0
            .jetstream
            .publish_with_headers(format!("{}.{}.{}", lane.subject(), order.run, order.attempt), headers, payload)
            .await?
            .await?;
        Ok(())
    }

    /// Every order that waits. One may be stale, or stand twice.
    pub async fn waiting_orders(&self) -> Result<Vec<Waiting>> {
        let subjects = self.0.work.info_with_subjects(format!("{WORK}.>")).await?;
        let read = |(subject, _): (String, usize)| {
            let [pool, track, lane, repo, run] =
                [3, 4, 5, 6, 7].map(|token| subject.split('.').nth(token).unwrap_or_default().to_owned());
            Waiting { pool, track, lane, key: RunKey { repo, run } }
        };
        Ok(subjects.map_ok(read).try_collect().await?)
    }

    /// The repositories that have orders in a lane.
    pub async fn repos_in(&self, lane: Lane<'_>) -> Result<BTreeSet<String>> {
        let subjects = self.0.work.info_with_subjects(format!("{}.>", lane.subject())).await?;
        Ok(subjects
            .map_ok(|(subject, _)| subject.split('.').nth(6).unwrap_or_default().to_owned())
            .try_collect()
            .await?)
    }

    /// Takes the lane's oldest order out of turn, with its trace. If it is then lost, the sweeper queues it again.
    pub async fn snatch(&self, lane: Lane<'_>) -> Result<Option<(Order, String)>> {
        let Some(message) = next_after(&self.0.work, &format!("{}.>", lane.subject()), 0).await? else {
            return Ok(None);
        };
        if self.0.work.delete_message(message.sequence).await.is_err() {
            return Ok(None);
        }
        let trace = message.headers.get(TRACE_HEADER).map(ToString::to_string).unwrap_or_default();
        Ok(Some((self.unpack(Some(&message.headers), &message.payload).await?, trace)))
    }

    pub async fn waiting_inputs(&self) -> Result<u64> {
        Ok(self.0.inputs.get_info().await?.state.messages)
    }

    pub async fn order_waits(&self, lane: Lane<'_>, run: &str, attempt: u32) -> Result<bool> {
        Ok(next_after(&self.0.work, &format!("{}.{run}.{attempt}", lane.subject()), 0).await?.is_some())
    }

    pub async fn orders(&self, lane: Lane<'_>) -> Result<Queue> {
        self.queue(&self.0.work, of_lane(lane)).await
    }

    /// The names of a pool's lanes in which orders wait.
    pub async fn busy_lanes(&self, pool: &str, track: &str) -> Result<BTreeSet<String>> {
        let subjects = self.0.work.info_with_subjects(format!("{WORK}.{pool}.{track}.>")).await?;
        Ok(subjects
            .map_ok(|(subject, _)| subject.split('.').nth(5).unwrap_or_default().to_owned())
            .try_collect()
            .await?)
    }

    pub(crate) async fn store(&self, subject: String, message: &impl Message, life: Life) -> Result<()> {
        let (headers, payload) = self.pack(message, life).await?;
        self.0.jetstream.publish_with_headers(subject, headers, payload).await?.await?;
        Ok(())
    }

    async fn queue(&self, stream: &Stream<()>, config: pull::Config) -> Result<Queue> {
        let consumer = self.consumer(stream, &config).await?;
        let inbox = Subject::from(self.0.client.new_inbox());
        let replies = self.0.client.subscribe(inbox.clone()).await?;
        Ok(Queue {
            bus: self.clone(),
            stream: stream.clone(),
            config,
            consumer,
            inbox,
            replies,
            awaited: None,
            passed_over: None,
        })
    }
}

impl Queue {
    /// Pulls exactly one message, so that nothing waits in a worker that has no free slot.
    pub async fn next(&mut self) -> Result<Delivery> {
        loop {
            let deadline = match self.awaited {
                Some(deadline) => deadline,
                None => self.pull().await?,
            };
            let reply = timeout_at(deadline, self.replies.next()).await;
            self.awaited = None;
            // A broker that was restarted has forgotten the request.
            let Ok(reply) = reply else { continue };
            let message = reply.context("the connection to the broker was closed")?;
            match message.status {
                None => return Ok(Delivery { bus: self.bus.clone(), message }),
                Some(StatusCode::TIMEOUT) => {
                    if let Err(error) = self.rewind().await {
                        tracing::warn!("a queue could not be checked: {error:#}");
                    }
                }
                Some(status) => {
                    bail!("the broker refused a pull: {status} {}", message.description.unwrap_or_default())
                }
            }
        }
    }

    /// A broker that is killed while a queue is empty can start its numbers anew, and its consumers
    /// then take new messages for ones that they have delivered.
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

    async fn pull(&mut self) -> Result<Instant> {
        let request = pull::BatchConfig { batch: 1, expires: Some(PULL_LASTS), ..Default::default() };
        self.consumer.request_batch(request, self.inbox.clone()).await?;
        Ok(*self.awaited.insert(Instant::now() + PULL_LASTS + Duration::from_secs(1)))
    }
}

impl Delivery {
    pub async fn read<M: Message + Default>(&self) -> Result<M> {
        self.bus.unpack(self.message.headers.as_ref(), &self.message.payload).await
    }

    /// For an input: its run and its sender.
    pub fn origin(&self) -> (RunKey, Option<Source>) {
        (RunKey::ending(&self.message.subject), Source::of(&self.message.subject))
    }

    /// For an order: its repository, if other orders wait behind it.
    pub fn ahead_of_others(&self) -> Option<&str> {
        let behind = self.message.reply.as_ref()?.rsplit('.').next()?;
        self.message.subject.split('.').nth(6).filter(|_| behind != "0")
    }

    /// How often it has been delivered, this time included.
    pub fn times(&self) -> u32 {
        self.message.reply.as_ref().and_then(|reply| reply.rsplit('.').nth(4)?.parse().ok()).unwrap_or(1)
    }

    pub fn trace(&self) -> &str {
        self.message.headers.as_ref().and_then(|headers| headers.get(TRACE_HEADER)).map_or("", |value| value.as_str())
    }

    pub async fn ack(self) -> Result<()> {
        self.answer(Bytes::new()).await
    }

    /// For whoever pulls next.
    pub async fn put_back(self) -> Result<()> {
        self.answer(Bytes::from_static(b"-NAK")).await
    }

    async fn answer(self, word: Bytes) -> Result<()> {
        let reply = self.message.reply.context("a queued message has no reply subject")?;
        Ok(self.bus.0.client.publish(reply, word).await?)
    }
}
