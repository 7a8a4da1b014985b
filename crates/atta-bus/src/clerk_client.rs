//! A pool's connection to the engine's clerk. The pool's account cannot reach JetStream, so the clerk acts for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use atta_supervisor::activity;
use atta_wire::clerk_request::{Kind, Nothing};
use atta_wire::{ClerkAnswer, ClerkRequest, Message};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::sealed;
use crate::subjects::{POOL_CLERK, RunKey};
use crate::unreadable::Unreadable;

/// A part fits into the broker's default limit for a message.
pub(crate) const PART_BYTES: usize = 512 << 10;
/// An engine that dies answers nothing, and a lease must be renewed through another one before it expires.
const ANSWER_WAIT: Duration = Duration::from_secs(4);
const WAIT_FOR_EACH_PART: Duration = Duration::from_millis(500);
/// A request is repeated for this long, which is enough to replace an engine.
const PATIENCE: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_millis(100);

type Permits<P> = Mutex<BTreeMap<(RunKey, u32), P>>;

pub(crate) struct ClerkClient {
    client: async_nats::Client,
    /// The permits that came with orders, until these are claimed or returned.
    pub offered: Permits<Vec<u8>>,
    /// The permits that came with leases, until their reports are sent. Each is shared with its `HeldLease`.
    pub held: Permits<Arc<[u8]>>,
    is_answering: AtomicBool,
    recoveries: AtomicU64,
}

pub(crate) fn request(kind: Kind, permit: Vec<u8>) -> ClerkRequest {
    ClerkRequest { kind: Some(kind), permit, ..ClerkRequest::default() }
}

fn decode<M: Message + Default>(answer: &[u8]) -> Result<M> {
    match ClerkAnswer::decode(answer)? {
        ClerkAnswer { error, is_unreadable: true, .. } => Err(Unreadable(error).into()),
        ClerkAnswer { error, .. } if !error.is_empty() => bail!("the engine says: {error}"),
        ClerkAnswer { body, .. } => Ok(M::decode(body.as_slice())?),
    }
}

impl ClerkClient {
    pub fn new(client: async_nats::Client) -> Self {
        let (offered, held) = Default::default();
        Self { client, offered, held, is_answering: true.into(), recoveries: 0.into() }
    }

    pub fn is_answering(&self) -> bool {
        self.is_answering.load(Ordering::Relaxed)
    }

    /// Returns how often the clerk has answered again after a silence.
    pub fn recoveries(&self) -> u64 {
        self.recoveries.load(Ordering::Relaxed)
    }

    /// Returns the name of the account's pool, or `None` if no engine answers.
    pub async fn pool(&self) -> Result<Option<String>> {
        let hello = request(Kind::Hello(Nothing {}), Vec::new()).encode_to_vec();
        self.ask_once(hello.into(), ANSWER_WAIT).await?.map(|answer| decode(&answer)).transpose()
    }

    pub fn permit(&self, run: &RunKey, attempt: u32) -> Result<Vec<u8>> {
        self.held
            .lock()
            .get(&(run.clone(), attempt))
            .map(|permit| permit.to_vec())
            .context("this worker does not hold that attempt")
    }

    /// Returns the permits of the attempts that this worker holds in a repository, or in any.
    pub fn permits_in(&self, repo: Option<&str>) -> Vec<Vec<u8>> {
        let held = self.held.lock();
        let wanted = held.iter().filter(|((run, _), _)| repo.is_none_or(|repo| run.repo == repo));
        // A report that could not be sent leaves a permit behind, which expires because nobody renews its lease.
        wanted.filter(|(_, permit)| Arc::strong_count(permit) > 1).map(|(_, permit)| permit.to_vec()).collect()
    }

    /// Returns one of [`Self::permits_in`]. It is empty if there is none, and the clerk then decides if it needs one.
    pub fn permit_in(&self, repo: Option<&str>) -> Vec<u8> {
        self.permits_in(repo).pop().unwrap_or_default()
    }

    pub async fn ask<M: Message + Default>(&self, request: ClerkRequest) -> Result<M> {
        let (wait, deadline) =
            (ANSWER_WAIT + WAIT_FOR_EACH_PART * request.parts.len() as u32, Instant::now() + PATIENCE);
        let payload = Bytes::from(request.encode_to_vec());
        loop {
            match self.ask_once(payload.clone(), wait).await? {
                Some(answer) => return decode(&answer),
                None if Instant::now() < deadline => sleep(RETRY).await,
                None => bail!("no engine answers"),
            }
        }
    }

    /// Sends a request with a body of any size.
    pub async fn send<M: Message + Default>(&self, mut whole: ClerkRequest, body: &[u8]) -> Result<M> {
        if body.len() <= PART_BYTES {
            return self.ask(ClerkRequest { body: body.to_vec(), ..whole }).await;
        }
        for part in body.chunks(PART_BYTES) {
            let put = request(Kind::PutPart(Nothing {}), whole.permit.clone());
            whole.parts.push(self.ask(ClerkRequest { body: part.to_vec(), ..put }).await?);
            activity::progress();
        }
        self.ask(whole).await
    }

    async fn ask_once(&self, payload: Bytes, wait: Duration) -> Result<Option<Vec<u8>>> {
        let answer = timeout(wait, sealed::request(&self.client, POOL_CLERK.to_owned(), payload)).await;
        let answer = answer.unwrap_or(Ok(None))?;
        if !self.is_answering.swap(answer.is_some(), Ordering::Relaxed) && answer.is_some() {
            self.recoveries.fetch_add(1, Ordering::Relaxed);
        }
        Ok(answer)
    }
}
