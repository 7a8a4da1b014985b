//! The two work queues: inputs for the conductor, and orders for workers. Both may deliver a message twice.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::Stream;
use async_nats::jetstream::{self, AckKind};
use atta_flow::model::{AttemptNo, RepoName, RunId, Sender};
use atta_wire::clerk_answer::{Names, Offer};
use atta_wire::clerk_request::{self, Kind, Nothing};
use atta_wire::{Input, Message, Order, input};
use futures_util::TryStreamExt;

use crate::blobs::{Lifetime, header, unpacked};
use crate::clerk_client::{ClerkClient, request};
use crate::consumers::{conductor, of_lane};
use crate::puller::Puller;
use crate::scan::next_after;
use crate::subjects::{INPUT, Lane, OrderSubject, RunKey, WORK, input_subject, sender_of};
use crate::{Bus, permits};

pub(crate) const TRACE_HEADER: &str = "traceparent";

pub struct Queue {
    bus: Bus,
    source: Source,
}

enum Source {
    Consumer(Box<Puller>),
    Clerk(Arc<ClerkClient>, clerk_request::Lane),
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
    /// The permit of an order that came from the clerk.
    permit: Vec<u8>,
}

impl Bus {
    pub async fn send_input(&self, sender: Sender, key: &RunKey, input: &Input) -> Result<()> {
        let Some(clerk) = &self.0.clerk else {
            return self.store(input_subject(sender, key), input, Lifetime::Forever).await;
        };
        let Some(input::Kind::Report(report)) = &input.kind else { bail!("a pool's account may send only reports") };
        let send = request(Kind::Report(Nothing {}), clerk.permit(key, report.attempt)?);
        clerk.send::<()>(send, &input.encode_to_vec()).await?;
        clerk.held.lock().remove(&(key.clone(), report.attempt));
        Ok(())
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
        match &self.0.clerk {
            Some(clerk) => Ok(list_through(clerk, lane).await?.iter().map(RepoName::from).collect()),
            None => self.list_orders(&lane.subject(), |order| order.repo()).await,
        }
    }

    /// Calls `read` for each order whose subject begins with `prefix`.
    async fn list_orders<T, C: Default + Extend<T>>(&self, prefix: &str, read: fn(OrderSubject<'_>) -> T) -> Result<C> {
        let subjects = self.0.work.info_with_subjects(format!("{prefix}.>")).await?;
        let read = |(subject, _): (String, usize)| read(OrderSubject::parse(&subject));
        Ok(subjects.map_ok(read).try_collect().await?)
    }

    /// Takes the lane's oldest order of real work directly, with its trace. If the order is then lost, the sweeper
    /// queues it again.
    pub async fn take_out_of_order(&self, lane: Lane<'_>) -> Result<Option<(Order, String)>> {
        let message = match &self.0.clerk {
            Some(clerk) => self.offered(clerk, Kind::TakeOutOfOrder(for_clerk(lane))).await?.map(|queued| {
                let message = queued.message.message;
                (message.headers.unwrap_or_default(), message.payload)
            }),
            None => self.remove_oldest(lane).await?.map(|message| (message.headers, message.payload)),
        };
        let Some((headers, payload)) = message else { return Ok(None) };
        let trace = headers.get(TRACE_HEADER).map(ToString::to_string).unwrap_or_default();
        let order = self.unpack(Some(&headers), &payload).await;
        Ok(order.inspect_err(|error| tracing::warn!("dropping an order: {error:#}")).ok().map(|order| (order, trace)))
    }

    /// Returns `None` if the lane has only the orders of sealed runs, or if another worker was quicker.
    pub(crate) async fn remove_oldest(&self, lane: Lane<'_>) -> Result<Option<StreamMessage>> {
        let (subject, mut passed) = (format!("{}.>", lane.subject()), 0);
        while let Some(message) = next_after(&self.0.work, &subject, passed).await? {
            if !OrderSubject::parse(&message.subject).is_sealed() {
                return Ok(self.0.work.delete_message(message.sequence).await.is_ok().then_some(message));
            }
            passed = message.sequence;
        }
        Ok(None)
    }

    pub async fn waiting_inputs(&self) -> Result<u64> {
        Ok(self.0.inputs.get_info().await?.state.messages)
    }

    pub async fn order_waits(&self, lane: Lane<'_>, run: &RunId, attempt: AttemptNo) -> Result<bool> {
        Ok(next_after(&self.0.work, &format!("{}.{run}.{attempt}", lane.subject()), 0).await?.is_some())
    }

    pub async fn orders(&self, lane: Lane<'_>) -> Result<Queue> {
        match &self.0.clerk {
            Some(clerk) => Ok(Queue { bus: self.clone(), source: Source::Clerk(clerk.clone(), for_clerk(lane)) }),
            None => self.queue(&self.0.work, of_lane(lane)).await,
        }
    }

    /// Returns the names of a pool's lanes in which orders wait.
    pub async fn busy_lanes(&self, pool: &str, track: &str) -> Result<BTreeSet<String>> {
        match &self.0.clerk {
            Some(clerk) => {
                Ok(list_through(clerk, Lane { pool: None, track, name: "", repo: None }).await?.into_iter().collect())
            }
            None => self.list_orders(&format!("{WORK}.{pool}.{track}"), |order| order.lane.to_owned()).await,
        }
    }

    pub(crate) async fn store(&self, subject: String, message: &impl Message, life: Lifetime) -> Result<()> {
        let (headers, payload) = self.pack(message, life).await?;
        self.0.jetstream.publish_with_headers(subject, headers, payload).await?.await?;
        Ok(())
    }

    async fn queue(&self, stream: &Stream<()>, config: pull::Config) -> Result<Queue> {
        Ok(Queue { bus: self.clone(), source: Source::Consumer(self.puller(stream, config).await?.into()) })
    }

    fn queued(&self, message: async_nats::Message, permit: Vec<u8>) -> QueuedMessage {
        let message = jetstream::Message { message, context: self.0.jetstream.clone() };
        QueuedMessage { bus: self.clone(), message, permit }
    }

    /// Asks the clerk for an order, and keeps its permit for the claim.
    async fn offered(&self, clerk: &ClerkClient, kind: Kind) -> Result<Option<QueuedMessage>> {
        let Offer { permit, subject, ack, trace, order } = clerk.ask(request(kind, Vec::new())).await?;
        let Some((mut headers, payload)) = order.map(unpacked) else { return Ok(None) };
        headers.insert(TRACE_HEADER, trace);
        clerk.offered.lock().insert(attempt_of(&permit)?, permit.clone());
        let (subject, reply, headers, length) = (subject.into(), Some(ack.into()), Some(headers), payload.len());
        let message = async_nats::Message { subject, reply, payload, headers, status: None, description: None, length };
        Ok(Some(self.queued(message, permit)))
    }
}

fn attempt_of(permit: &[u8]) -> Result<(RunKey, u32)> {
    permits::contents(permit).map(|permit| (permits::run_of(&permit), permit.attempt))
}

/// The request names no pool, because the account decides that.
fn for_clerk(Lane { track, name, repo, .. }: Lane<'_>) -> clerk_request::Lane {
    let repo = repo.map(RepoName::to_string).unwrap_or_default();
    clerk_request::Lane { track: track.to_owned(), name: name.to_owned(), repo }
}

async fn list_through(clerk: &ClerkClient, lane: Lane<'_>) -> Result<Vec<String>> {
    Ok(clerk.ask::<Names>(request(Kind::List(for_clerk(lane)), Vec::new())).await?.names)
}

impl Queue {
    /// Makes each pull last for minutes, which suits a queue that is nearly always empty. The broker can lose a pull, so
    /// `wake` must change from time to time while a message waits.
    pub fn pull_patiently(&mut self, wake: tokio::sync::watch::Receiver<()>) {
        if let Source::Consumer(puller) = &mut self.source {
            puller.wake = Some(wake);
        }
    }

    /// Pulls exactly one message, so that nothing waits in a worker that has no free slot.
    pub async fn next(&mut self) -> Result<QueuedMessage> {
        loop {
            let pulled = match &mut self.source {
                Source::Consumer(puller) => puller.pull().await?.map(|message| self.bus.queued(message, Vec::new())),
                Source::Clerk(clerk, lane) => self.bus.offered(clerk, Kind::Pull(lane.clone())).await?,
            };
            if let Some(message) = pulled {
                return Ok(message);
            }
        }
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

    /// Returns true for an order of a sealed run.
    pub fn is_sealed(&self) -> bool {
        OrderSubject::parse(&self.message.subject).is_sealed()
    }

    /// Returns how often the message has been delivered, including this time.
    pub fn deliveries(&self) -> u32 {
        self.message.info().map_or(1, |info| info.delivered as u32)
    }

    pub fn trace(&self) -> &str {
        header(self.message.headers.as_ref(), TRACE_HEADER).unwrap_or_default()
    }

    pub async fn ack(self) -> Result<()> {
        self.settle(AckKind::Ack, Kind::Ack(Nothing {})).await
    }

    /// Returns the message to the queue, for the next worker that pulls.
    pub async fn put_back(self) -> Result<()> {
        self.settle(AckKind::Nak(None), Kind::PutBack(Nothing {})).await
    }

    async fn settle(self, direct: AckKind, relayed: Kind) -> Result<()> {
        let Some(clerk) = &self.bus.0.clerk else {
            return self.message.ack_with(direct).await.map_err(|error| anyhow!(error));
        };
        clerk.offered.lock().remove(&attempt_of(&self.permit)?);
        clerk.ask(request(relayed, self.permit.clone())).await
    }
}
