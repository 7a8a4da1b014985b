//! Requests that are answered at once and are not stored: queries and receipts.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_nats::{HeaderMap, Request, RequestError, RequestErrorKind, Subject, Subscriber};
use atta_flow::model::RepoName;
use atta_text::english;
use atta_wire::{
    Command, FieldQuery, Input, Message, Packed, Problem, Problems, Query, QueryResult, Receipt, SignIn, SignedIn,
    input, query, query_result,
};
use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::SelectAll;
use tokio::time::{Instant, sleep, timeout};

use crate::blobs::{Lifetime, header, packed, unpacked};
use crate::subjects::{CONSOLE, EDGE_PING, FETCH, FIELD, POOL_FETCH, QUERY, pool_of};
use crate::waits::waiting_for;
use crate::{Bus, RunKey, Sender, sealed};

/// This name stands for any pool.
pub(crate) const ANY: &str = "any";
/// A query may take this long, which is enough to fetch a large repository.
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const EDGE_WAIT: Duration = Duration::from_secs(10);
const SIGN_IN_WAIT: Duration = Duration::from_secs(2);
const START_POLL: Duration = Duration::from_millis(10);
const RECEIPT_WAIT: Duration = Duration::from_secs(8);

pub struct Calls {
    pub(crate) bus: Bus,
    pub(crate) requests: SelectAll<Subscriber>,
}

pub struct Call {
    bus: Bus,
    pub(crate) message: async_nats::Message,
}

/// Fetches have their own subject, so a broker's permissions can limit agents' workers to them.
fn prefix_of(query: &query::Kind) -> &'static str {
    if matches!(query, query::Kind::Fetch(_)) { FETCH } else { QUERY }
}

/// Turns an answer or an error into a message. A user's mistakes stay [`Problem`]s on the other side.
pub fn query_result(answer: Result<Option<query_result::Kind>>) -> QueryResult {
    let mut result = QueryResult::default();
    match answer {
        Ok(kind) => result.kind = kind,
        Err(error) => match (error.downcast_ref::<Problem>(), error.downcast_ref::<Problems>()) {
            (Some(problem), _) => result.problems.push(problem.clone()),
            (None, Some(problems)) => result.problems.clone_from(&problems.0),
            (None, None) => result.error = format!("{error:#}"),
        },
    }
    result
}

/// Retries often, for up to `wait`. Workers start in any order, so a request may come before its server is there.
pub(crate) fn while_starting(wait: Duration) -> ConstantBuilder {
    ConstantBuilder::new().with_delay(START_POLL).with_max_times(wait.div_duration_f32(START_POLL) as usize)
}

pub(crate) fn at_once(retries: usize) -> ConstantBuilder {
    ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(retries)
}

pub(crate) fn timed_out(error: &RequestError) -> bool {
    error.kind() == RequestErrorKind::TimedOut
}

pub(crate) fn nobody_answers(error: &RequestError) -> bool {
    error.kind() == RequestErrorKind::NoResponders
}

impl Bus {
    /// Asks the edge of a pool, or of any pool, about a repository.
    pub async fn query(
        &self,
        pool: Option<&str>,
        repo: &RepoName,
        query: query::Kind,
    ) -> Result<Option<query_result::Kind>> {
        let (prefix, permit) = (prefix_of(&query), self.0.clerk.as_ref().map(|clerk| clerk.permit_in(Some(repo))));
        let query = Query { kind: Some(query), permit: permit.unwrap_or_default() };
        let (payload, deadline) = (Bytes::from(query.encode_to_vec()), Instant::now() + EDGE_WAIT);
        let mut pool = pool.filter(|_| self.0.clerk.is_none());
        let (headers, payload) = loop {
            let request = self.send_query(format!("{prefix}.{}.{repo}", pool.unwrap_or(ANY)), repo, payload.clone());
            let reply = tokio::select! {
                reply = waiting_for(|| english!("waits.edge"), request) => reply?,
                () = self.until_unanswerable(repo) => bail!("the worker that serves `{repo}` went away before it answered"),
            };
            match reply {
                None if Instant::now() < deadline => {
                    // An edge that is just starting is worth waiting for, because it knows this pool's checkout.
                    if pool.is_some() && self.first_answer(EDGE_PING, pool).await?.is_none() {
                        pool = None;
                    } else {
                        sleep(START_POLL).await;
                    }
                }
                None => {
                    let hint = "start `atta serve` in that repository, with the group `edge`";
                    return Err(Problem::new(format!("no worker serves the repository `{repo}`"), hint).into());
                }
                Some(reply) => break reply,
            }
        };
        self.read_answer(Some(&headers), &payload).await
    }

    /// Returns `None` if no edge listens. A pool's account has a subject of its own, in place of `subject`.
    async fn send_query(&self, subject: String, repo: &RepoName, payload: Bytes) -> Result<Option<(HeaderMap, Bytes)>> {
        if self.0.clerk.is_some() {
            let request = sealed::request(&self.0.client, format!("{POOL_FETCH}.{repo}"), payload);
            let answer = timeout(QUERY_TIMEOUT, request).await??;
            return Ok(answer.as_deref().map(Packed::decode).transpose()?.map(unpacked));
        }
        match self.0.client.send_request(subject, Request::new().payload(payload).timeout(Some(QUERY_TIMEOUT))).await {
            Err(error) if nobody_answers(&error) => Ok(None),
            reply => Ok(reply.map(|reply| Some((reply.headers.unwrap_or_default(), reply.payload)))?),
        }
    }

    /// Does the reverse of [`query_result`].
    pub(crate) async fn read_answer(
        &self,
        headers: Option<&HeaderMap>,
        payload: &[u8],
    ) -> Result<Option<query_result::Kind>> {
        match self.unpack::<QueryResult>(headers, payload).await? {
            result if !result.problems.is_empty() => Err(Problems(result.problems).into()),
            result if !result.error.is_empty() => bail!("{}", result.error),
            result => Ok(result.kind),
        }
    }

    /// Returns when a pending query can no longer be answered, because the connection or the edge's worker has changed.
    async fn until_unanswerable(&self, repo: &RepoName) {
        let (connections, mut known) = (self.connections(), Vec::new());
        loop {
            sleep(Duration::from_secs(1)).await;
            let Ok(workers) = self.roll_call(EDGE_PING).await else { return };
            let edges: Vec<String> = workers
                .into_iter()
                .filter(|worker| worker.repos.iter().any(|own| own == repo))
                .map(|worker| worker.worker)
                .collect();
            if self.connections() != connections || !edges.iter().any(|edge| known.is_empty() || known.contains(edge)) {
                return;
            }
            if known.is_empty() {
                known = edges;
            }
        }
    }

    pub async fn queries(&self, pool: &str, repo: &RepoName) -> Result<Calls> {
        let mut requests = SelectAll::new();
        let pools = [(QUERY, pool), (QUERY, ANY), (FETCH, pool), (FETCH, ANY)];
        for prefix in pools.map(|(kind, pool)| format!("{kind}.{pool}")).into_iter().chain([POOL_FETCH.to_owned()]) {
            requests.push(self.0.client.queue_subscribe(format!("{prefix}.{repo}"), "edge".to_owned()).await?);
        }
        Ok(Calls { bus: self.clone(), requests })
    }

    /// Sign-ins have their own subject, so a broker's permissions can limit them to operators.
    pub async fn sign_ins(&self) -> Result<Calls> {
        self.calls(CONSOLE, "edge").await
    }

    /// Each request goes to one worker of the group.
    pub(crate) async fn calls(&self, subject: &str, group: &str) -> Result<Calls> {
        let requests = self.0.client.queue_subscribe(subject.to_owned(), group.to_owned()).await?;
        Ok(Calls { bus: self.clone(), requests: SelectAll::from_iter([requests]) })
    }

    pub async fn sign_in(&self, wanted: &SignIn) -> Result<SignedIn> {
        let request = || self.0.client.request(CONSOLE, wanted.encode_to_vec().into());
        match waiting_for(|| english!("waits.worker"), request.retry(while_starting(SIGN_IN_WAIT)).when(nobody_answers))
            .await
        {
            Err(error) if nobody_answers(&error) => {
                Err(Problem::new("no worker serves the console", "start `atta serve` with the group `edge`").into())
            }
            reply => Ok(SignedIn::decode(reply?.payload)?),
        }
    }

    pub async fn field_queries(&self) -> Result<Calls> {
        self.calls(&format!("{FIELD}.*"), "field").await
    }

    /// Sends a person's command and waits for the conductor's receipt.
    pub async fn command(&self, sender: Sender, key: &RunKey, command: Command) -> Result<()> {
        let inbox = self.0.client.new_inbox();
        let mut receipts = self.0.client.subscribe(inbox.clone()).await?;
        let input = Input { kind: Some(input::Kind::Command(Command { receipt_to: inbox, ..command })) };
        self.send_input(sender, key, &input).await?;
        let receipt =
            waiting_for(|| english!("waits.engine"), timeout(RECEIPT_WAIT, receipts.next())).await.ok().flatten();
        let receipt = receipt
            .with_context(|| format!("no engine has taken the command for run {} yet; it stays queued", key.run))?;
        Receipt::decode(receipt.payload)?.refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    pub async fn send_receipt(&self, to: &str, receipt: &Receipt) -> Result<()> {
        // Any other subject could be one of the colony's own.
        if to.starts_with("_INBOX.") {
            self.0.client.publish(to.to_owned(), receipt.encode_to_vec().into()).await?;
        }
        Ok(())
    }
}

impl Calls {
    /// Without a subscription, this waits forever.
    pub async fn next(&mut self) -> Result<Call> {
        if self.requests.is_empty() {
            return std::future::pending().await;
        }
        let message = self.requests.next().await.context("the connection to the broker was closed")?;
        Ok(Call { bus: self.bus.clone(), message })
    }
}

impl Call {
    pub fn read<M: Message + Default>(&self) -> Result<M> {
        Ok(M::decode(self.message.payload.clone())?)
    }

    /// Returns `None` for a kind that this version does not know, or that came on the subject of another kind. A pool
    /// may only fetch, and only from a repository in which it holds an attempt.
    pub async fn query(&self) -> Result<Option<query::Kind>> {
        let (Query { kind, permit }, subject) = (self.read()?, &self.message.subject);
        if !subject.starts_with(POOL_FETCH) {
            return Ok(kind.filter(|kind| subject.starts_with(prefix_of(kind))));
        }
        let permit = self.bus.verify(&permit).await?;
        let is_own = permit.holds_lease && subject.as_str() == format!("{POOL_FETCH}.{}", permit.repo);
        ensure!(is_own, "the permit is not for this repository");
        self.bus.check_in_force(&permit).await?;
        Ok(kind.filter(|kind| prefix_of(kind) == FETCH))
    }

    /// Returns the pool whose account has sent a request to the clerk.
    pub(crate) fn pool(&self) -> &str {
        pool_of(&self.message.subject).unwrap_or_default()
    }

    /// Returns the query and the repository that it is about.
    pub fn field_query(&self) -> Result<(&str, FieldQuery)> {
        let repo = self.message.subject.rsplit('.').next().unwrap_or_default();
        Ok((repo, FieldQuery::decode(self.message.payload.clone())?))
    }

    pub async fn answer(&self, answer: &impl Message) -> Result<()> {
        let (headers, payload) = self.bus.pack(answer, Lifetime::Short).await?;
        match header(self.message.headers.as_ref(), sealed::KEY_HEADER) {
            Some(_) => self.answer_sealed(&packed(Some(&headers), &payload)).await,
            None => self.reply(headers, payload).await,
        }
    }

    /// Answers a [`sealed::request`]. The answer must fit into one message.
    pub(crate) async fn answer_sealed(&self, answer: &impl Message) -> Result<()> {
        let key = header(self.message.headers.as_ref(), sealed::KEY_HEADER).unwrap_or_default();
        self.reply(HeaderMap::new(), sealed::seal(key, answer.encode_to_vec())?.into()).await
    }

    async fn reply(&self, headers: HeaderMap, payload: Bytes) -> Result<()> {
        // The broker uses `_R_` for an inbox in another account. Any other subject could be one of the colony's own.
        let is_inbox = |reply: &Subject| reply.starts_with("_INBOX.") || reply.starts_with("_R_.");
        let reply = self.message.reply.clone().filter(is_inbox).context("a request has no inbox")?;
        Ok(self.bus.0.client.publish_with_headers(reply, headers, payload).await?)
    }
}
