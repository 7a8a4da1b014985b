//! Run logs: one subject for each run, appended to only on the condition that nobody else has.

use std::collections::BTreeMap;

use anyhow::Result;
use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use async_nats::jetstream::consumer::{DeliverPolicy, pull};
use async_nats::jetstream::context::PublishErrorKind;
use atta_flow::run::Run;
use atta_flow::view::summarise;
use atta_wire::{LOG_FORMAT, Message, Problem, Record, Summary};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::TryStreamExt;

use crate::Bus;
use crate::blobs::Life;
use crate::scan::{next_after, scan, sequence};
use crate::subjects::{LOG, RunKey};

/// On each record: its run's summary. So the last records are an index.
const SUMMARY_HEADER: &str = "Atta-Summary";
/// On each record of a run that the watcher is to follow.
const FOLLOWED_HEADER: &str = "Atta-Followed";

/// A run, and how much of its log it reflects.
#[derive(Clone)]
pub struct Journal {
    pub key: RunKey,
    pub run: Run,
    revision: u64,
}

pub struct LogHead {
    pub key: RunKey,
    pub summary: Summary,
    pub followed: bool,
    pub sequence: u64,
}

impl Journal {
    pub fn new(key: RunKey) -> Self {
        Self { key, run: Run::default(), revision: 0 }
    }

    fn apply(&mut self, record: &Record, revision: u64) -> Result<()> {
        if record.format > LOG_FORMAT {
            return Err(
                Problem::new(format!("run {} was written by a newer atta", self.key.run), "upgrade atta").into()
            );
        }
        self.run.apply(record);
        self.revision = revision;
        Ok(())
    }
}

impl Bus {
    /// An empty run, if there is no such log.
    pub async fn journal(&self, key: RunKey) -> Result<Journal> {
        let mut journal = Journal::new(key);
        self.catch_up(&mut journal).await?;
        Ok(journal)
    }

    /// Reads one more record, if there is one.
    pub async fn read_next(&self, journal: &mut Journal) -> Result<Option<Record>> {
        let Some(message) = next_after(&self.0.logs, &format!("{LOG}.{}", journal.key), journal.revision).await? else {
            return Ok(None);
        };
        let record = self.unpack(Some(&message.headers), &message.payload).await?;
        journal.apply(&record, message.sequence)?;
        Ok(Some(record))
    }

    /// Whether there was anything new.
    pub async fn catch_up(&self, journal: &mut Journal) -> Result<bool> {
        let known = journal.revision;
        while self.read_next(journal).await?.is_some() {}
        Ok(journal.revision > known)
    }

    /// Stores a record that has been applied to the journal's run. False when someone else wrote first.
    pub async fn append(&self, journal: &mut Journal, record: &Record) -> Result<bool> {
        let (mut headers, payload) = self.pack(record, Life::Kept).await?;
        headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, journal.revision.to_string());
        headers.insert(SUMMARY_HEADER, BASE64_STANDARD.encode(summarise(&journal.run).encode_to_vec()));
        if journal.run.is_followed() {
            headers.insert(FOLLOWED_HEADER, "yes");
        }
        match self.0.jetstream.publish_with_headers(format!("{LOG}.{}", journal.key), headers, payload).await?.await {
            Ok(ack) => journal.revision = ack.sequence,
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    /// The ticket's latest run, if it has had one, and the key for its next.
    pub async fn runs_of_ticket(&self, repo: &str, ticket: &str) -> Result<(Option<Run>, RunKey)> {
        let (mut latest, mut earlier) = (None, 0);
        loop {
            let mut journal = Journal::new(self.ticket_run(repo, ticket, earlier).await?);
            if !self.catch_up(&mut journal).await? {
                return Ok((latest, journal.key));
            }
            (latest, earlier) = (Some(journal.run), earlier + 1);
        }
    }

    pub async fn run_keys(&self, repo: &str) -> Result<Vec<RunKey>> {
        let subjects = self.0.logs.info_with_subjects(format!("{LOG}.{repo}.*")).await?;
        Ok(subjects.map_ok(|(subject, _)| RunKey::ending(&subject)).try_collect().await?)
    }

    /// Every run of a repository, oldest first.
    pub async fn runs(&self, repo: &str) -> Result<Vec<Run>> {
        let mut journals: BTreeMap<RunKey, Journal> = BTreeMap::new();
        for message in
            scan(&self.0.logs, pull::Config { filter_subject: format!("{LOG}.{repo}.*"), ..Default::default() }).await?
        {
            let record = self.unpack(message.headers.as_ref(), &message.payload).await?;
            journals
                .entry(RunKey::ending(&message.subject))
                .or_insert_with_key(|key| Journal::new(key.clone()))
                .apply(&record, sequence(&message)?)?;
        }
        let mut runs: Vec<Run> = journals.into_values().map(|journal| journal.run).filter(|run| !run.trial).collect();
        runs.sort_by_key(|run| run.created_at);
        Ok(runs)
    }

    /// How the logs have moved since a sequence number, in order. From 0, only each log's end. `repo` may be `*`.
    pub async fn log_heads(&self, repo: &str, after: u64) -> Result<Vec<LogHead>> {
        let filter_subject = format!("{LOG}.{repo}.*");
        if next_after(&self.0.logs, &filter_subject, after).await?.is_none() {
            return Ok(Vec::new());
        }
        let deliver_policy = if after == 0 {
            DeliverPolicy::LastPerSubject
        } else {
            DeliverPolicy::ByStartSequence { start_sequence: after + 1 }
        };
        let messages = scan(
            &self.0.logs,
            pull::Config { filter_subject, deliver_policy, headers_only: true, ..Default::default() },
        )
        .await?;
        let heads = messages.iter().map(|message| {
            let header = |name: &str| message.headers.as_ref()?.get(name).map(ToString::to_string);
            let summary =
                Summary::decode(BASE64_STANDARD.decode(header(SUMMARY_HEADER).unwrap_or_default())?.as_slice())?;
            Ok(LogHead {
                key: RunKey::ending(&message.subject),
                summary,
                followed: header(FOLLOWED_HEADER).is_some(),
                sequence: sequence(message)?,
            })
        });
        heads.collect()
    }
}
