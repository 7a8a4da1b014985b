//! Who is there: heartbeats, and pings for a command that cannot wait for the next.

use std::time::Duration;

use anyhow::Result;
use async_nats::RequestErrorKind;
use atta_wire::{Message, Presence};
use bytes::Bytes;
use futures_util::stream::SelectAll;
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};

use crate::calls::ANY;
use crate::subjects::{EDGE_PING, HEARTBEAT, PING};
use crate::{Bus, Calls};

/// No pool has this name.
const ALL: &str = "~all";

impl Bus {
    pub async fn send_heartbeat(&self, presence: &Presence) -> Result<()> {
        Ok(self.0.client.publish(format!("{HEARTBEAT}.{}", presence.worker), presence.encode_to_vec().into()).await?)
    }

    pub async fn heartbeats(&self) -> Result<impl Stream<Item = Presence> + Unpin + use<>> {
        let messages = self.0.client.subscribe(format!("{HEARTBEAT}.*")).await?;
        Ok(messages.filter_map(|message| std::future::ready(Presence::decode(message.payload).ok())))
    }

    /// A canary worker is never the one that a command relies on, so it answers only the roll call.
    /// Edges also have a subject of their own: two accounts of a broker cannot each offer the other the same one.
    pub async fn pings(&self, pool: &str, stable: bool, edge: bool) -> Result<Calls> {
        let mut requests = SelectAll::new();
        for prefix in [PING].into_iter().chain(edge.then_some(EDGE_PING)) {
            for pool in [pool, ANY].into_iter().filter(|_| stable).chain([ALL]) {
                requests.push(self.0.client.subscribe(format!("{prefix}.{pool}")).await?);
            }
        }
        Ok(Calls { bus: self.clone(), requests })
    }

    /// One live worker of a pool, or of any.
    pub async fn ping(&self, pool: Option<&str>) -> Result<Option<Presence>> {
        self.first_answer(PING, pool).await
    }

    pub(crate) async fn first_answer(&self, prefix: &str, pool: Option<&str>) -> Result<Option<Presence>> {
        let mut tries = 1;
        loop {
            let request = async_nats::Request::new().timeout(Some(Duration::from_secs(4)));
            match self.0.client.send_request(format!("{prefix}.{}", pool.unwrap_or(ANY)), request).await {
                Err(error) if error.kind() == RequestErrorKind::NoResponders => return Ok(None),
                // A worker may have died with the ping in hand.
                Err(error) if error.kind() == RequestErrorKind::TimedOut && tries < 3 => tries += 1,
                reply => return Ok(Some(Presence::decode(reply?.payload)?)),
            }
        }
    }

    /// The workers that answer promptly.
    pub async fn workers(&self) -> Result<Vec<Presence>> {
        self.roll_call(PING).await
    }

    pub(crate) async fn roll_call(&self, prefix: &str) -> Result<Vec<Presence>> {
        let inbox = self.0.client.new_inbox();
        let mut replies = self.0.client.subscribe(inbox.clone()).await?;
        self.0.client.publish_with_reply(format!("{prefix}.{ALL}"), inbox, Bytes::new()).await?;
        let (mut workers, mut deadline) = (Vec::new(), Instant::now() + Duration::from_secs(5));
        while let Ok(Some(reply)) = timeout_at(deadline, replies.next()).await {
            if reply.status.is_some() {
                break;
            }
            workers.push(Presence::decode(reply.payload)?);
            deadline = Instant::now() + Duration::from_millis(200);
        }
        Ok(workers)
    }
}
