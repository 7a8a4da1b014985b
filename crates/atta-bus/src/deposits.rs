//! The deposit stream, and the field servers' snapshots of it.
//!
//! A message without a header is JSON from any sender. atta's own messages are JSON Lines. A batch that is too large
//! for one message is stored in parts, on a subject that no field server reads. It counts only when the message that
//! lists its parts is stored.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_nats::HeaderMap;
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::RawMessageErrorKind;
use atta_field::{Address, Deposit, Field, Record, SNAPSHOT_FORMAT, parse};
use atta_flow::model::RepoName;
use atta_wire::clerk_request::{Kind, Nothing};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tokio::time::timeout;

use crate::clerk_client::{ClerkClient, request};
use crate::scan::{next_after, sequence};
use crate::subjects::DEPOSIT;
use crate::{Batch, Bus, permits};

const FORMAT_HEADER: &str = "Atta-Format";
const LINES: &str = "lines/1";
const COMMIT: &str = "commit/1";
const CITATION: &str = "citation/1";
const IN_FLIGHT: usize = 8;
const PAGE: usize = 32;
const TIMEOUT: Duration = Duration::from_secs(30);

/// What one reading of the stream has found.
#[derive(Default)]
pub struct Folded {
    pub messages: usize,
    pub deposits: usize,
    /// The number of deposits that were not duplicates, by source and by the minute in which they were stored.
    pub fresh: BTreeMap<(String, i64), f64>,
    /// The sequence numbers of bad messages, and what is wrong with each.
    pub skipped: Vec<(u64, String)>,
}

struct DepositMessage {
    sequence: u64,
    time: Timestamp,
    format: Option<String>,
    payload: Bytes,
}

impl DepositMessage {
    fn new(sequence: u64, nanos: i128, headers: Option<&HeaderMap>, payload: Bytes) -> Self {
        let format = headers.and_then(|headers| headers.get(FORMAT_HEADER)).map(ToString::to_string);
        Self { sequence, time: Timestamp::from_nanosecond(nanos).unwrap_or_default(), format, payload }
    }

    /// Defaults come from the broker's clock, so every field server fills in the same values.
    fn deposits(&self) -> Result<Vec<Deposit>> {
        Ok(match self.format.as_deref() {
            None => parse(&self.payload, self.time)?,
            Some(LINES) => serde_json::Deserializer::from_slice(&self.payload).into_iter().collect::<Result<_, _>>()?,
            Some(other) => bail!("its format, {other}, is not known to this version"),
        })
    }
}

impl From<StreamMessage> for DepositMessage {
    fn from(message: StreamMessage) -> Self {
        Self::new(message.sequence, message.time.unix_timestamp_nanos(), Some(&message.headers), message.payload)
    }
}

/// The clerk takes the track from the permit of an observer's attempt, and holds a canary's deposits.
async fn deposit_through(clerk: &ClerkClient, repo: &RepoName, track: &str, batch: Batch) -> Result<()> {
    let fits = |permit: &Vec<u8>| permits::contents(permit).is_ok_and(|own| own.observes && own.track == track);
    let permit = clerk.permits_in(Some(repo)).into_iter().find(fits).context("this worker runs no observer there")?;
    clerk.send(request(Kind::Deposit(Nothing {}), permit), &batch.into_bytes()?).await
}

impl Bus {
    /// Stores all of the deposits or none. They are durable when this returns. An empty id is replaced with a random
    /// one.
    pub async fn deposit(&self, repo: &RepoName, deposits: &[Deposit]) -> Result<()> {
        let mut batch = Batch::default();
        for (deposit, number) in deposits.iter().zip(1..) {
            batch.add(deposit).map_err(|problem| problem.at("deposits", number))?;
        }
        self.deposit_batch(repo, atta_wire::STABLE_TRACK, batch).await
    }

    /// Works as [`Self::deposit`]. A canary's deposits go to a subject that no field server reads.
    pub async fn deposit_batch(&self, repo: &RepoName, track: &str, batch: Batch) -> Result<()> {
        let is_held = track == atta_wire::CANARY_TRACK;
        if let Some(clerk) = &self.0.clerk {
            return deposit_through(clerk, repo, if is_held { track } else { atta_wire::STABLE_TRACK }, batch).await;
        }
        let (mut parts, subject) = (batch.into_parts()?, format!("{DEPOSIT}.{repo}"));
        if is_held {
            for part in parts {
                self.publish_deposits(format!("{subject}.held"), LINES, part?).await?;
            }
            return Ok(());
        }
        let (format, payload) = match parts.len() {
            0 => return Ok(()),
            1 => (LINES, parts.next().context("there is no part")??),
            _ => {
                let store = |part: std::io::Result<_>| {
                    let subject = format!("{subject}.part");
                    async move { self.publish_deposits(subject, LINES, part?).await }
                };
                let stored = stream::iter(parts).map(store);
                (COMMIT, serde_json::to_vec(&stored.buffered(IN_FLIGHT).try_collect::<Vec<u64>>().await?)?)
            }
        };
        self.publish_deposits(subject, format, payload).await.map(drop)
    }

    /// Moves a canary's deposits into the field. Their ids make it safe to do this twice.
    pub async fn release_deposits(&self, repo: &RepoName) -> Result<()> {
        let subject = format!("{DEPOSIT}.{repo}.held");
        while let Some(held) = next_after(&self.0.deposits, &subject, 0).await? {
            self.publish_deposits(format!("{DEPOSIT}.{repo}"), LINES, held.payload.into()).await?;
            // The command and the engine both release them, so the other may have deleted this one.
            if let Err(error) = self.0.deposits.delete_message(held.sequence).await
                && next_after(&self.0.deposits, &subject, 0).await?.is_some_and(|next| next.sequence == held.sequence)
            {
                return Err(error.into());
            }
        }
        Ok(())
    }

    pub async fn drop_held_deposits(&self, repo: &RepoName) -> Result<()> {
        self.purge("ATTA_DEPOSITS", format!("{DEPOSIT}.{repo}.held")).await
    }

    /// Keeps these deposits beyond the retention period, because an issue cites them.
    pub async fn cite(&self, repo: &RepoName, deposits: &[Deposit]) -> Result<()> {
        for deposits in deposits.chunks(100) {
            let names: Vec<_> = deposits.iter().map(|deposit| (&deposit.worker, &deposit.id)).collect();
            self.publish_deposits(format!("{DEPOSIT}.{repo}"), CITATION, serde_json::to_vec(&names)?).await?;
        }
        Ok(())
    }

    async fn publish_deposits(&self, subject: String, format: &str, payload: Vec<u8>) -> Result<u64> {
        let mut headers = HeaderMap::new();
        headers.insert(FORMAT_HEADER, format);
        Ok(self.0.jetstream.publish_with_headers(subject, headers, payload.into()).await?.await?.sequence)
    }

    /// Returns `None` if the message has been deleted, or belongs to another repository.
    async fn stored(&self, repo: &RepoName, sequence: u64) -> Result<Option<DepositMessage>> {
        match self.0.deposits.get_raw_message(sequence).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
            message => {
                Ok(Some(message?).filter(|it| it.subject.split('.').nth(3) == Some(repo)).map(DepositMessage::from))
            }
        }
    }

    /// Returns the deposits in the order of `addresses`. Each message is read once.
    pub async fn deposits_at(&self, repo: &RepoName, addresses: &[Address]) -> Result<Vec<Deposit>> {
        let (mut wanted, mut found) = (BTreeMap::<u64, Vec<(usize, u32)>>::new(), BTreeMap::new());
        for (position, address) in addresses.iter().enumerate() {
            wanted.entry(address.sequence).or_default().push((position, address.index));
        }
        let sequences: Vec<u64> = wanted.keys().copied().collect();
        let mut messages = stream::iter(sequences).map(|sequence| self.stored(repo, sequence)).buffered(IN_FLIGHT);
        while let Some(message) = messages.try_next().await? {
            let Some(message) = message else { continue };
            let deposits = message.deposits()?;
            for (position, index) in &wanted[&message.sequence] {
                found.extend(deposits.get(*index as usize).map(|deposit| (*position, deposit.clone())));
            }
        }
        Ok(found.into_values().collect())
    }

    /// Adds to the field all that was acknowledged before the call. `folded` counts what was added, even after an
    /// error.
    pub async fn fold_deposits(&self, repo: &RepoName, field: &mut Field, folded: &mut Folded) -> Result<()> {
        let (stream, subject) = (&self.0.deposits, format!("{DEPOSIT}.{repo}"));
        // A few messages are not worth a consumer.
        for _ in 0..IN_FLIGHT {
            let Some(message) = next_after(stream, &subject, field.position()).await? else { return Ok(()) };
            self.fold(repo, message.into(), field, folded).await?;
        }
        let config = pull::Config {
            filter_subject: subject,
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: field.position() + 1 },
            ack_policy: AckPolicy::None,
            memory_storage: true,
            inactive_threshold: TIMEOUT * 10,
            ..pull::Config::default()
        };
        let consumer = stream.create_consumer(config).await?;
        let mut pending = consumer.cached_info().num_pending as usize;
        while pending > 0 {
            let page = consumer.fetch().max_messages(pending.min(PAGE)).messages().await?;
            let page: Vec<_> = timeout(TIMEOUT, page.try_collect()).await?.map_err(|error| anyhow!(error))?;
            ensure!(!page.is_empty(), "the broker stopped sending deposits");
            atta_supervisor::activity::progress();
            pending = pending.saturating_sub(page.len());
            for message in page {
                let nanos = message.info().map_err(|error| anyhow!(error))?.published.unix_timestamp_nanos();
                let stored =
                    DepositMessage::new(sequence(&message)?, nanos, message.headers.as_ref(), message.payload.clone());
                self.fold(repo, stored, field, folded).await?;
            }
        }
        stream.delete_consumer(&consumer.cached_info().name).await?;
        Ok(())
    }

    /// If this fails between two parts, the field's position stays. The deposits' ids make the next try safe.
    async fn fold(
        &self,
        repo: &RepoName,
        message: DepositMessage,
        field: &mut Field,
        folded: &mut Folded,
    ) -> Result<()> {
        let mut record = Record { sequence: message.sequence, stored: message.time, parts: Vec::new() };
        let mut add = |field: &mut Field, message: &DepositMessage| match message.deposits() {
            Ok(deposits) => {
                let known = field.deposits();
                folded.deposits += deposits.len();
                field.add(message.sequence, &deposits);
                let (share, mut counts) =
                    ((field.deposits() - known) as f64 / deposits.len() as f64, BTreeMap::<&str, f64>::new());
                deposits.iter().for_each(|deposit| *counts.entry(&deposit.worker).or_default() += share);
                for (worker, count) in counts {
                    *folded.fresh.entry((worker.to_owned(), message.time.as_second() / 60)).or_default() += count;
                }
            }
            Err(error) => folded.skipped.push((message.sequence, error.to_string())),
        };
        match message.format.as_deref() {
            Some(CITATION) if let Ok(cited) = serde_json::from_slice::<Vec<_>>(&message.payload) => {
                field.cite(message.sequence, &cited);
                return Ok(());
            }
            Some(COMMIT) if let Ok(parts) = serde_json::from_slice::<Vec<u64>>(&message.payload) => {
                let mut stored = stream::iter(parts).map(|part| self.stored(repo, part)).buffered(IN_FLIGHT);
                while let Some(part) = stored.try_next().await? {
                    let Some(part) = part else { continue };
                    add(field, &part);
                    record.parts.push(part.sequence);
                }
            }
            _ => add(field, &message),
        }
        field.close(record);
        folded.messages += 1;
        Ok(())
    }

    pub async fn drop_deposit_messages(&self, sequences: &[u64]) {
        for sequence in sequences {
            // Another field server may have deleted it already.
            let _ = self.0.deposits.delete_message(*sequence).await;
        }
    }

    /// Returns each repository that has deposits, with the number of their messages.
    pub async fn deposit_counts(&self) -> Result<BTreeMap<RepoName, u64>> {
        let subjects = self.0.deposits.info_with_subjects(format!("{DEPOSIT}.*")).await?;
        let counts: Vec<(String, usize)> = subjects.try_collect().await?;
        let counts = counts.iter().map(|(subject, count)| (&subject[DEPOSIT.len() + 1..], *count as u64));
        Ok(counts.filter(|(repo, _)| atta_text::is_name(repo)).map(|(repo, count)| (repo.into(), count)).collect())
    }

    /// Returns `None` if no snapshot can be read. The stream has everything that a snapshot has.
    pub async fn field_snapshot(&self, repo: &RepoName) -> Option<Vec<u8>> {
        self.read_object(&self.0.snapshots, &format!("{repo}.{SNAPSHOT_FORMAT}")).await.ok()
    }

    pub async fn put_field_snapshot(&self, repo: &RepoName, mut snapshot: &[u8]) -> Result<()> {
        self.0.snapshots.objects()?.put(format!("{repo}.{SNAPSHOT_FORMAT}").as_str(), &mut snapshot).await?;
        Ok(())
    }
}
