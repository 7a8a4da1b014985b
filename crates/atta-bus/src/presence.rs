//! Finds the live workers. Heartbeats come regularly, and a command that cannot wait for them sends a ping.

use std::time::Duration;

use anyhow::Result;
use atta_text::english;
use atta_text::{headline, is_name};
use atta_wire::{Message, Presence};
use backon::Retryable;
use bytes::Bytes;
use futures_util::stream::SelectAll;
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};

use crate::calls::{ANY, at_once, nobody_answers, timed_out};
use crate::subjects::{EDGE_PING, HEARTBEAT, PING, POOL_HEARTBEAT, POOLS, pool_of};
use crate::waits::waiting_for;
use crate::{Bus, Call, Calls};

/// No pool has this name.
const ALL: &str = "~all";

const LONGEST_TEXT: usize = 300;

/// A pool's heartbeat counts only for that pool's agents, whatever it says.
fn read_heartbeat(message: async_nats::Message) -> Option<Presence> {
    let said = Presence::decode(message.payload).ok()?;
    let Some(pool) = pool_of(&message.subject) else { return Some(said) };
    is_name(&said.worker).then(|| Presence {
        worker: format!("{pool}.{}", said.worker),
        pool: pool.to_owned(),
        groups: vec!["agents".to_owned()],
        repos: Vec::new(),
        host: headline(&said.host, LONGEST_TEXT),
        low_disk: headline(&said.low_disk, LONGEST_TEXT),
        relayed: true,
        roster: Vec::new(),
        ..said
    })
}

/// Returns how long to wait for a further answer. A busy worker is slow, so one that an engine has named gets more time.
fn patience(answers: &[Presence]) -> Duration {
    let mut named = answers.iter().flat_map(|answer| &answer.roster).peekable();
    match (named.peek().is_some(), named.all(|name| answers.iter().any(|answer| answer.worker == *name))) {
        (false, _) => Duration::from_millis(200),
        (true, false) => Duration::from_secs(1),
        (true, true) => Duration::ZERO,
    }
}

impl Call {
    /// Returns true for a ping that wants an answer from every worker.
    pub fn is_roll_call(&self) -> bool {
        self.message.subject.as_str() == format!("{PING}.{ALL}")
    }
}

impl Bus {
    pub async fn send_heartbeat(&self, presence: &Presence) -> Result<()> {
        let subject =
            if self.0.clerk.is_some() { POOL_HEARTBEAT.to_owned() } else { format!("{HEARTBEAT}.{}", presence.worker) };
        Ok(self.0.client.publish(subject, presence.encode_to_vec().into()).await?)
    }

    pub async fn heartbeats(&self) -> Result<impl Stream<Item = Presence> + Unpin + use<>> {
        let mut messages = SelectAll::new();
        for subject in [format!("{HEARTBEAT}.*"), format!("{POOLS}.*.heartbeat")] {
            messages.push(self.0.client.subscribe(subject).await?);
        }
        Ok(messages.filter_map(|message| std::future::ready(read_heartbeat(message))))
    }

    /// Subscribes to pings. No command relies on a canary worker, so such a worker answers only the roll call. Edges
    /// also have their own subject, because two accounts of a broker cannot offer each other the same subject.
    pub async fn pings(&self, pool: &str, stable: bool, edge: bool) -> Result<Calls> {
        let mut requests = SelectAll::new();
        // The engine answers for the workers in a pool's account.
        for prefix in [self.0.clerk.is_none().then_some(PING), edge.then_some(EDGE_PING)].into_iter().flatten() {
            for pool in [pool, ANY].into_iter().filter(|_| stable).chain([ALL]) {
                requests.push(self.0.client.subscribe(format!("{prefix}.{pool}")).await?);
            }
        }
        Ok(Calls { bus: self.clone(), requests })
    }

    /// Returns one live worker of a pool, or of any pool.
    pub async fn ping(&self, pool: Option<&str>) -> Result<Option<Presence>> {
        self.first_answer(PING, pool).await
    }

    pub(crate) async fn first_answer(&self, prefix: &str, pool: Option<&str>) -> Result<Option<Presence>> {
        let ping = || {
            let request = async_nats::Request::new().timeout(Some(Duration::from_secs(4)));
            self.0.client.send_request(format!("{prefix}.{}", pool.unwrap_or(ANY)), request)
        };
        // A worker may have died after it received the ping.
        match waiting_for(|| english!("waits.worker"), ping.retry(at_once(2)).when(timed_out)).await {
            Err(error) if nobody_answers(&error) => Ok(None),
            reply => Ok(Some(Presence::decode(reply?.payload)?)),
        }
    }

    /// Returns the workers that answer promptly.
    pub async fn workers(&self) -> Result<Vec<Presence>> {
        waiting_for(|| english!("waits.worker"), self.roll_call(PING)).await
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
            // Each engine answers for the pools' workers.
            let is_new = |new: &Presence| workers.iter().all(|known: &Presence| known.worker != new.worker);
            workers.extend(Presence::decode(reply.payload).ok().filter(is_new));
            match patience(&workers) {
                Duration::ZERO => break,
                wait => deadline = Instant::now() + wait,
            }
        }
        Ok(workers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_roll_call_ends_early_only_when_all_named_workers_have_answered() {
        let agents = Presence { worker: "agents".into(), ..Presence::default() };
        let engine =
            Presence { worker: "engine".into(), roster: vec!["engine".into(), "agents".into()], ..agents.clone() };
        let answers = [agents, engine];
        assert_eq!(
            [&answers[..1], &answers[1..], &answers].map(|answers| patience(answers).as_millis()),
            [200, 1000, 0]
        );
    }
}
