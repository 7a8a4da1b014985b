//! The two work queues: inputs for the conductor, and orders for workers. Both may deliver a message twice.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::Stream;
use async_nats::jetstream::{self, AckKind};
use async_nats::{StatusCode, Subject, Subscriber};
use atta_flow::model::{AttemptNo, RepoName, RunId, Sender};
use atta_wire::{Input, Message, Order};
use futures_util::{StreamExt, TryStreamExt};
use tokio::time::{Instant, timeout_at};

use crate::Bus;
use crate::blobs::{Lifetime, header};
use crate::consumers::{conductor, of_lane};
use crate::scan::next_after;
use crate::subjects::{INPUT, Lane, OrderSubject, RunKey, WORK, input_subject, sender_of};

const TRACE_HEADER: &str = "traceparent";
const PULL_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Queue {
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

pub struct WaitingOrder {
    pub pool: String,
    pub track: String,
    pub lane: String,
    pub key: RunKey,
}

pub struct QueuedMessage {
    bus: Bus,
    pub(crate) message: jetstream::Message,
}

impl Bus {
    pub async fn send_input(&self, sender: Sender, key: &RunKey, input: &Input) -> Result<()> {
        self.store(input_subject(sender, key), input, Lifetime::Forever).await
    }

    pub async fn input_waits(&self, key: &RunKey) -> Result<bool> {
        Ok(next_after(&self.0.inputs, &format!("{INPUT}.*.{key}"), 0).await?.is_some())
    }

    pub async fn inputs(&self) -> Result<Queue> {
        self.queue(&self.0.inputs, conductor()).await
    }

    /// `trace` is a W3C `traceparent`.
    pub async fn send_order(&self, lane: Lane<'_>, order: &Order, trace: &str) -> Result<()> {
        let (mut headers, payload) = self.pack(order, Lifetime::Short).await?;
        headers.insert(TRACE_HEADER, trace);
        self.0
            .jetstream
            .publish_with_headers(format!("{}.{}.{}", lane.subject(), order.run, order.attempt), headers, payload)
            .await?
            .await?;
        Ok(())
    }

    /// Returns every order that waits. An order may be stale, or a duplicate.
    pub async fn waiting_orders(&self) -> Result<Vec<WaitingOrder>> {
        let read = |order: OrderSubject<'_>| {
            let [pool, track, lane] = [order.pool, order.track, order.lane].map(str::to_owned);
            WaitingOrder { pool, track, lane, key: order.key() }
        };
        self.list_orders(WORK, read).await
    }

    /// Returns the repositories that have orders in a lane.
    pub async fn repos_in(&self, lane: Lane<'_>) -> Result<BTreeSet<RepoName>> {
        self.list_orders(&lane.subject(), |order| order.repo()).await
    }

    /// Calls `read` for each order whose subject begins with `prefix`.
    async fn list_orders<T, C: Default + Extend<T>>(&self, prefix: &str, read: fn(OrderSubject<'_>) -> T) -> Result<C> {
        let subjects = self.0.work.info_with_subjects(format!("{prefix}.>")).await?;
        let read = |(subject, _): (String, usize)| read(OrderSubject::parse(&subject));
        Ok(subjects.map_ok(read).try_collect().await?)
    }

    /// Takes the lane's oldest order directly, with its trace. If the order is then lost, the sweeper queues it again.
    pub async fn take_out_of_order(&self, lane: Lane<'_>) -> Result<Option<(Order, String)>> {
        let Some(message) = next_after(&self.0.work, &format!("{}.>", lane.subject()), 0).await? else {
            return Ok(None);
        };
        if self.0.work.delete_message(message.sequence).await.is_err() {
            return Ok(None);
        }
        let trace = message.headers.get(TRACE_HEADER).map(ToString::to_string).unwrap_or_default();
        let order = self.unpack(Some(&message.headers), &message.payload).await;
        Ok(order.inspect_err(|error| tracing::warn!("dropping an order: {error:#}")).ok().map(|order| (order, trace)))
    }

    pub async fn waiting_inputs(&self) -> Result<u64> {
        Ok(self.0.inputs.get_info().await?.state.messages)
    }

    pub async fn order_waits(&self, lane: Lane<'_>, run: &RunId, attempt: AttemptNo) -> Result<bool> {
        Ok(next_after(&self.0.work, &format!("{}.{run}.{attempt}", lane.subject()), 0).await?.is_some())
    }

    pub async fn orders(&self, lane: Lane<'_>) -> Result<Queue> {
        self.queue(&self.0.work, of_lane(lane)).await
    }

    /// Returns the names of a pool's lanes in which orders wait.
    pub async fn busy_lanes(&self, pool: &str, track: &str) -> Result<BTreeSet<String>> {
        self.list_orders(&format!("{WORK}.{pool}.{track}"), |order| order.lane.to_owned()).await
    }

    pub(crate) async fn store(&self, subject: String, message: &impl Message, life: Lifetime) -> Result<()> {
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
    pub async fn next(&mut self) -> Result<QueuedMessage> {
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
                None => {
                    let message = jetstream::Message { message, context: self.bus.0.jetstream.clone() };
                    return Ok(QueuedMessage { bus: self.bus.clone(), message });
                }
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

    async fn pull(&mut self) -> Result<Instant> {
        let request = pull::BatchConfig { batch: 1, expires: Some(PULL_TIMEOUT), ..Default::default() };
        self.consumer.request_batch(request, self.inbox.clone()).await?;
        Ok(*self.awaited.insert(Instant::now() + PULL_TIMEOUT + Duration::from_secs(1)))
    }
}

impl QueuedMessage {
    pub async fn read<M: Message + Default>(&self) -> Result<M> {
        self.bus.unpack(self.message.headers.as_ref(), &self.message.payload).await
    }

    /// Returns the run and the sender of an input.
    pub fn origin(&self) -> (RunKey, Option<Sender>) {
        (RunKey::ending(&self.message.subject), sender_of(&self.message.subject))
    }

    /// Returns the repository of an order, if other orders wait behind it.
    pub fn ahead_of_others(&self) -> Option<RepoName> {
        (self.message.info().ok()?.pending > 0).then(|| OrderSubject::parse(&self.message.subject).repo())
    }

    /// Returns how often the message has been delivered, including this time.
    pub fn deliveries(&self) -> u32 {
        self.message.info().map_or(1, |info| info.delivered as u32)
    }

    pub fn trace(&self) -> &str {
        header(self.message.headers.as_ref(), TRACE_HEADER).unwrap_or_default()
    }

    pub async fn ack(self) -> Result<()> {
        self.message.ack().await.map_err(|error| anyhow!(error))
    }

    /// Returns the message to the queue, for the next worker that pulls.
    pub async fn put_back(self) -> Result<()> {
        self.message.ack_with(AckKind::Nak(None)).await.map_err(|error| anyhow!(error))
    }
}
