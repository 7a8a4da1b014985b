//! Run logs. Each run has one subject, and an append succeeds only if nobody else has appended first.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use async_nats::HeaderMap;
use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use async_nats::jetstream::consumer::{DeliverPolicy, pull};
use async_nats::jetstream::context::PublishErrorKind;
use atta_flow::model::RepoName;
use atta_flow::run::{self, Run, UnreadableRecord};
use atta_flow::view::summarise;
use atta_supervisor::Panic;
use atta_wire::{Event, Message, Problem, Record, Started, State, Summary, event};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::TryStreamExt;

use crate::Bus;
use crate::blobs::{Lifetime, header};
use crate::scan::{Scan, last, next_after, sequence};
use crate::subjects::{LOG, RunKey};
use crate::unreadable::Unreadable;

/// Each record has its run's summary in this header, so the last records form an index.
const SUMMARY_HEADER: &str = "Atta-Summary";
/// A record has this header if the follower must poll the run's pull request or ticket.
const FOLLOWED_HEADER: &str = "Atta-Followed";
/// This header marks the record that cancels a run with a damaged log. Readers jump to it from the damage.
const SALVAGED_HEADER: &str = "Atta-Salvaged";
/// This many records are read one by one. For more, a consumer is quicker.
const SINGLE_READS: usize = 32;
const SUBJECTS_PER_SCAN: usize = 200;

/// A run, and the position up to which its log has been replayed.
#[derive(Clone)]
pub struct Journal {
    pub key: RunKey,
    /// This is `None` until the first record has been read.
    pub run: Option<Run>,
    /// True if the log is damaged, so that `run` lacks the records from the damage on.
    pub is_salvaged: bool,
    revision: u64,
}

pub struct LogHead {
    pub key: RunKey,
    pub summary: Summary,
    pub followed: bool,
    pub sequence: u64,
}

impl Journal {
    /// Returns true if `other`, a journal of the same run, has read more records.
    pub fn is_behind(&self, other: &Self) -> bool {
        self.revision < other.revision
    }

    pub fn new(key: RunKey) -> Self {
        Self { key, run: None, is_salvaged: false, revision: 0 }
    }

    /// Returns the run, or an error for the user if its log is empty.
    pub fn run(&self) -> Result<&Run, Problem> {
        self.run.as_ref().ok_or_else(|| self.key.unknown())
    }

    pub fn into_run(self) -> Result<Run, Problem> {
        self.run.ok_or_else(|| self.key.unknown())
    }

    /// Applies a record that no decision has made, before it is appended.
    pub fn take_in(&mut self, record: &Record) -> Result<()> {
        self.apply(record, self.revision)
    }

    fn subject(&self) -> String {
        format!("{LOG}.{}", self.key)
    }

    fn apply(&mut self, record: &Record, revision: u64) -> Result<()> {
        let applied = catch_unwind(AssertUnwindSafe(|| run::apply(&mut self.run, record)));
        match applied.map_err(|payload| Unreadable(Panic::from(payload).to_string()))? {
            Ok(()) => {}
            Err(UnreadableRecord::Newer) => {
                let problem = Problem::new(format!("run {} was written by a newer atta", self.key.run), "upgrade atta");
                let cause = Unreadable(format!(
                    "its log has a record of format {} that this version cannot read",
                    record.format
                ));
                return Err(anyhow::Error::new(cause).context(problem));
            }
            Err(UnreadableRecord::Damaged) => {
                return Err(Unreadable("it does not begin with one start".to_owned()).into());
            }
        }
        self.revision = revision;
        Ok(())
    }

    /// Skips to `revision`. If even the first record is damaged, the run gets a start that has only its id.
    fn skip_damage(&mut self, revision: u64) -> Result<()> {
        let started = Started { id: self.key.run.to_string(), repo: self.key.repo.to_string(), ..Started::default() };
        let start = (self.revision == 0).then_some(Event { kind: Some(event::Kind::Started(started)) });
        if let Some(start) = start {
            self.apply(&Record { events: vec![start], ..Record::default() }, revision)?;
        }
        (self.is_salvaged, self.revision) = (true, revision);
        Ok(())
    }

    fn explain(&self, damage: anyhow::Error) -> anyhow::Error {
        if damage.is::<Problem>() {
            return damage;
        }
        let id = &self.key.run;
        let problem = Problem::new(
            format!("the log of run {id} is damaged: {damage}"),
            format!("restore a backup, or end the run with `atta cancel {id}`"),
        );
        damage.context(problem)
    }
}

impl LogHead {
    /// A record without a readable summary counts as running, so that the sweeper looks at its log.
    fn new(message: &async_nats::jetstream::Message) -> Result<Self> {
        let headers = message.headers.as_ref();
        let summary = header(headers, SUMMARY_HEADER)
            .and_then(|text| Summary::decode(BASE64_STANDARD.decode(text).ok()?.as_slice()).ok())
            .unwrap_or_else(|| Summary { state: State::Running.into(), ..Summary::default() });
        let followed = header(headers, FOLLOWED_HEADER).is_some();
        Ok(Self { key: RunKey::ending(&message.subject), summary, followed, sequence: sequence(message)? })
    }
}

impl Bus {
    /// Replays a log. If there is no such log, the journal has no run. A damaged log gives the error [`Unreadable`].
    pub async fn journal(&self, key: RunKey) -> Result<Journal> {
        let mut journal = Journal::new(key);
        self.catch_up(&mut journal).await?;
        Ok(journal)
    }

    /// Replays many logs with few requests. See [`Self::catch_up_all`].
    pub async fn journals(&self, keys: impl IntoIterator<Item = RunKey>) -> Result<Vec<Journal>> {
        let mut journals: Vec<_> = keys.into_iter().map(Journal::new).collect();
        self.catch_up_all(&mut journals).await?;
        Ok(journals)
    }

    /// Replays as much of a log as can be read. The only record to append after damage is the run's cancellation.
    pub async fn salvage(&self, key: RunKey) -> Result<Journal> {
        let mut journal = Journal::new(key);
        match self.catch_up(&mut journal).await {
            Err(error) if error.is::<Unreadable>() => {
                let end = last(&self.0.logs, &journal.subject()).await?;
                journal.skip_damage(end.map_or(0, |end| end.sequence))?;
            }
            other => drop(other?),
        }
        Ok(journal)
    }

    pub async fn has_log(&self, key: &RunKey) -> Result<bool> {
        Ok(next_after(&self.0.logs, &format!("{LOG}.{key}"), 0).await?.is_some())
    }

    /// Reads one more record, if there is one.
    pub async fn read_next(&self, journal: &mut Journal) -> Result<Option<Record>> {
        let Some(message) = next_after(&self.0.logs, &journal.subject(), journal.revision).await? else {
            return Ok(None);
        };
        self.replay(journal, Some(&message.headers), &message.payload, message.sequence).await.map(Some)
    }

    async fn replay(
        &self,
        journal: &mut Journal,
        headers: Option<&HeaderMap>,
        payload: &[u8],
        sequence: u64,
    ) -> Result<Record> {
        let record = self.unpack(headers, payload).await;
        let damage = match record.and_then(|record| journal.apply(&record, sequence).map(|()| record)) {
            Err(error) if error.is::<Unreadable>() => error,
            other => return other,
        };
        let end = last(&self.0.logs, &journal.subject()).await?;
        let Some(end) = end.filter(|end| end.headers.get(SALVAGED_HEADER).is_some()) else {
            return Err(journal.explain(damage));
        };
        let record = self.unpack(Some(&end.headers), &end.payload).await?;
        journal.skip_damage(end.sequence)?;
        journal.apply(&record, end.sequence).map(|()| record)
    }

    /// Reads all new records. Returns true if there were any.
    pub async fn catch_up(&self, journal: &mut Journal) -> Result<bool> {
        let known = journal.revision;
        for _ in 0..SINGLE_READS {
            if self.read_next(journal).await?.is_none() {
                return Ok(journal.revision > known);
            }
        }
        self.scan_logs(std::slice::from_mut(journal)).await?.into_values().next().map_or(Ok(true), Err)
    }

    /// Reads the new records of many logs with few requests. A damaged log is read up to the damage, with a
    /// warning, so that it does not hide the others.
    pub async fn catch_up_all(&self, journals: &mut [Journal]) -> Result<()> {
        for group in journals.chunks_mut(SUBJECTS_PER_SCAN) {
            self.scan_logs(group).await?.values().for_each(|damage| tracing::warn!("{damage}"));
        }
        Ok(())
    }

    /// Returns the errors of the damaged logs.
    async fn scan_logs(&self, journals: &mut [Journal]) -> Result<BTreeMap<RunKey, anyhow::Error>> {
        let start_sequence = journals.iter().map(|journal| journal.revision).min().unwrap_or(0) + 1;
        let mut journals: BTreeMap<_, _> = journals.iter_mut().map(|journal| (journal.subject(), journal)).collect();
        let mut config =
            pull::Config { deliver_policy: DeliverPolicy::ByStartSequence { start_sequence }, ..Default::default() };
        match Vec::from_iter(journals.keys().cloned()) {
            one if one.len() == 1 => config.filter_subject = one.concat(),
            several => config.filter_subjects = several,
        }
        let (mut scan, mut damaged) = (Scan::new(&self.0.logs, config).await?, BTreeMap::new());
        while let Some(page) = scan.page().await? {
            for message in page {
                if let Some(journal) = journals.get_mut(message.subject.as_str()) {
                    self.replay_scanned(journal, &message, &mut damaged).await?;
                }
            }
        }
        Ok(damaged)
    }

    async fn replay_scanned(
        &self,
        journal: &mut Journal,
        message: &async_nats::jetstream::Message,
        damaged: &mut BTreeMap<RunKey, anyhow::Error>,
    ) -> Result<()> {
        let sequence = sequence(message)?;
        if sequence > journal.revision && !damaged.contains_key(&journal.key) {
            match self.replay(journal, message.headers.as_ref(), &message.payload, sequence).await {
                Err(damage) if damage.is::<Unreadable>() => drop(damaged.insert(journal.key.clone(), damage)),
                other => drop(other?),
            }
        }
        Ok(())
    }

    /// Stores a record that has been applied to the journal's run. Returns false if someone else wrote first.
    pub async fn append(&self, journal: &mut Journal, record: &Record) -> Result<bool> {
        let (mut headers, payload) = self.pack(record, Lifetime::Forever).await?;
        headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, journal.revision.to_string());
        headers.insert(SUMMARY_HEADER, BASE64_STANDARD.encode(summarise(journal.run()?).encode_to_vec()));
        if journal.run()?.is_followed() {
            headers.insert(FOLLOWED_HEADER, "yes");
        }
        if journal.is_salvaged {
            headers.insert(SALVAGED_HEADER, "yes");
        }
        match self.0.jetstream.publish_with_headers(journal.subject(), headers, payload).await?.await {
            Ok(ack) => journal.revision = ack.sequence,
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    /// Returns the ticket's latest run, if it has one, and the key for its next run.
    pub async fn runs_of_ticket(&self, repo: &RepoName, ticket: &str) -> Result<(Option<Run>, RunKey)> {
        let (mut latest, mut earlier) = (None, 0);
        loop {
            let mut journal = Journal::new(self.ticket_run(repo, ticket, earlier).await?);
            if !self.catch_up(&mut journal).await? {
                return Ok((latest, journal.key));
            }
            (latest, earlier) = (journal.run, earlier + 1);
        }
    }

    /// Returns a text that stands for the logs up to a sequence number. It changes if they are replaced or if a record
    /// is deleted, but not if records are appended.
    pub async fn log_mark(&self, sequence: u64) -> Result<String> {
        let subject = format!("{LOG}.>");
        let (info, record) =
            tokio::join!(self.0.logs.get_info(), next_after(&self.0.logs, &subject, sequence.saturating_sub(1)));
        let (state, record) =
            (info?.state, record?.map(|record| (record.sequence, record.time.unix_timestamp_nanos())));
        Ok(format!("{record:?} {}", state.last_sequence.saturating_sub(state.messages)))
    }

    pub async fn run_keys(&self, repo: &RepoName) -> Result<Vec<RunKey>> {
        let subjects = self.0.logs.info_with_subjects(format!("{LOG}.{repo}.*")).await?;
        Ok(subjects.map_ok(|(subject, _)| RunKey::ending(&subject)).try_collect().await?)
    }

    /// Returns every run of a repository, oldest first.
    pub async fn runs(&self, repo: &RepoName) -> Result<Vec<Run>> {
        let config = pull::Config { filter_subject: format!("{LOG}.{repo}.*"), ..Default::default() };
        let mut scan = Scan::new(&self.0.logs, config).await?;
        let (mut journals, mut damaged) = (BTreeMap::<RunKey, Journal>::new(), BTreeMap::new());
        while let Some(page) = scan.page().await? {
            for message in page {
                let key = RunKey::ending(&message.subject);
                let journal = journals.entry(key).or_insert_with_key(|key| Journal::new(key.clone()));
                self.replay_scanned(journal, &message, &mut damaged).await?;
            }
        }
        damaged.values().for_each(|damage| tracing::warn!("{damage}"));

        let mut runs: Vec<Run> =
            journals.into_values().filter_map(|journal| journal.run).filter(|run| run.header.is_listed()).collect();
        runs.sort_by_key(|run| run.header.created_at);
        Ok(runs)
    }

    /// Returns the heads of the records after a sequence number, in order. After 0, it returns only the last one of
    /// each log. Without `repo`, it reads all repositories.
    pub async fn log_heads(&self, repo: Option<&RepoName>, after: u64) -> Result<Vec<LogHead>> {
        let repo = repo.map_or("*", RepoName::as_str);
        let filter_subject = format!("{LOG}.{repo}.*");
        if next_after(&self.0.logs, &filter_subject, after).await?.is_none() {
            return Ok(Vec::new());
        }
        let deliver_policy = if after == 0 {
            DeliverPolicy::LastPerSubject
        } else {
            DeliverPolicy::ByStartSequence { start_sequence: after + 1 }
        };
        let config = pull::Config { filter_subject, deliver_policy, headers_only: true, ..Default::default() };
        let (mut scan, mut heads) = (Scan::new(&self.0.logs, config).await?, Vec::new());
        while let Some(page) = scan.page().await? {
            for message in &page {
                heads.push(LogHead::new(message)?);
            }
        }
        Ok(heads)
    }
}
