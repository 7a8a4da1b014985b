//! Takes deposits in: it reads them from reports, masks them, records their source, and stores all or none.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::Result;
use atta_bus::{Batch, Bus};
use atta_connectors::signals::{self, Context, Format, LIBRARY_FRAMES, Report};
use atta_field::{Deposit, deployments, meta};
use atta_flow::model::RepoName;
use atta_screen::secrets::Secrets;
use atta_wire::{Deployment, Deployments, Problem, STABLE_TRACK, digest};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::libraries::{self, InLibrary};

/// These wait in memory. Any further ones stay with their caller.
const MOST_IN_LIBRARIES: usize = 2000;
const SMALL_BYTES: u64 = 128 << 10;

/// Small reports have turns of their own, so that an alert does not wait for a large report.
static SMALL_TURNS: Semaphore = Semaphore::const_new(4);
static LARGE_TURNS: Semaphore = Semaphore::const_new(1);

pub fn is_large(report: &Report) -> bool {
    report.bytes() > SMALL_BYTES
}

/// A worker holds this while it reads a report, so that its memory does not grow with the number of reports.
pub async fn turn(report: &Report) -> Option<SemaphorePermit<'static>> {
    if is_large(report) { &LARGE_TURNS } else { &SMALL_TURNS }.acquire().await.ok()
}

pub struct Intake<'a> {
    batch: Batch,
    /// The deposits that only withdraw findings. They are not counted for people.
    withdrawing: usize,
    /// Each says what a tool could not scan.
    pub gaps: Vec<String>,
    source: String,
    run: Option<&'a str>,
    observer: Option<String>,
    secrets: Secrets,
    /// The errors that may belong to a library's repository. They are not in `batch`.
    in_libraries: Vec<InLibrary>,
    /// The releases that the deposits name.
    seen: Deployments,
}

impl<'a> Intake<'a> {
    /// Each deposit that names no source gets `source`, unless that is empty.
    pub fn new(source: String, secrets: &Secrets) -> Self {
        let (batch, in_libraries, seen, gaps) = Default::default();
        Self {
            batch,
            withdrawing: 0,
            gaps,
            source,
            run: None,
            observer: None,
            secrets: secrets.and_logins(),
            in_libraries,
            seen,
        }
    }

    pub fn in_run(self, run: &'a str) -> Self {
        Self { run: Some(run), ..self }
    }

    pub fn of_observer(self, name: &str) -> Self {
        Self { observer: Some(name.to_owned()), ..self }
    }

    pub fn count(&self) -> usize {
        self.batch.count() + self.in_libraries.len() - self.withdrawing
    }

    pub fn add(&mut self, mut deposit: Deposit) -> Result<(), Problem> {
        mask(&mut deposit, &self.secrets);
        self.gaps.extend(deposit.metadata.contains_key(meta::UNREAD).then(|| deposit.text(meta::REASON).to_owned()));
        let withdraws = deposit.strength == 0.0;
        self.add_masked(deposit).map(|()| self.withdrawing += usize::from(withdraws))
    }

    fn add_masked(&mut self, mut deposit: Deposit) -> Result<(), Problem> {
        deposit.metadata.extend(self.run.map(|run| (meta::RUN.to_owned(), run.into())));
        deposit.metadata.extend(self.observer.as_deref().map(|name| (meta::OBSERVER.to_owned(), name.into())));
        if !self.source.is_empty() {
            deposit.metadata.entry(meta::SOURCE).or_insert_with(|| self.source.as_str().into());
        }
        deployments::seen_in(&deposit).into_iter().for_each(|seen| self.saw(seen));
        let frames =
            deposit.metadata.shift_remove(LIBRARY_FRAMES).and_then(|frames| serde_json::from_value(frames).ok());
        match frames.filter(|_| self.in_libraries.len() < MOST_IN_LIBRARIES) {
            Some(frames) => {
                deposit.check(Timestamp::now()).map(|()| self.in_libraries.push(InLibrary { deposit, frames }))
            }
            None => self.batch.add(&deposit),
        }
    }

    /// Notes a release that is running.
    pub fn saw(&mut self, deployment: Deployment) {
        deployments::record(&mut self.seen, &deployment);
    }

    /// Reads deposits that a person or a program has written. It masks them first, so no error quotes a secret.
    pub fn read_deposits(&mut self, report: &Report, now: Timestamp) -> Result<(), Problem> {
        atta_field::check_size(report.bytes())?;
        let (secrets, observer) = (&self.secrets.clone(), &self.observer.clone());
        let mask = |json: &mut Value| {
            if let Some((deposit, observer)) = json.as_object_mut().zip(observer.as_deref()) {
                deposit.entry("worker").or_insert_with(|| observer.into());
            }
            if let Some(Value::String(id)) = json.get_mut("id") {
                mask_id(id, secrets);
            }
            secrets.mask_json(json);
        };
        atta_field::parse_each(|| report.reader(), now, mask, |deposit| self.add_masked(deposit))
    }

    /// Reads what an observer has written: a report, or atta's own deposits.
    pub fn read_observed(&mut self, report: &Report, context: &Context, may_be_empty: bool) -> Result<(), Problem> {
        match atta_field::holds_deposits(report.reader()).unwrap_or(may_be_empty) {
            true => self.read_deposits(report, context.now),
            false => self.read_signals(report, None, context).map(drop),
        }
    }

    /// Without a `format`, the format is detected from the content.
    pub fn read_signals(
        &mut self,
        report: &Report,
        format: Option<Format>,
        context: &Context,
    ) -> Result<Format, Problem> {
        let refusal = |cause| Problem::new(cause, "");
        let (format, mut deposits) = signals::read(report, format, context).map_err(refusal)?;
        deposits.try_for_each(|deposit| self.add(deposit.map_err(refusal)?)).map(|()| format)
    }

    /// Returns the number of deposits. A canary's deposits are held until it is promoted.
    pub async fn store(self, bus: &Bus, repo: &RepoName, track: &str) -> Result<usize> {
        let (count, is_stable) = (self.count(), track == STABLE_TRACK);
        let mut batches = BTreeMap::from([(repo.clone(), self.batch)]);
        let placed = match is_stable && !self.in_libraries.is_empty() {
            true => libraries::place(bus, repo, self.in_libraries).await,
            false => self.in_libraries.into_iter().map(|error| (repo.clone(), error.deposit)).collect(),
        };
        for (repo, deposit) in placed {
            batches.entry(repo).or_default().add(&deposit)?;
        }
        for (repo, batch) in batches {
            bus.deposit_batch(&repo, track, batch).await?;
        }
        if is_stable && let Err(error) = bus.record_deployments(repo, &self.seen.deployments).await {
            tracing::warn!(repo = repo.as_str(), "the releases of these signals were not recorded: {error:#}");
        }
        Ok(count)
    }
}

/// Masks every text of a deposit.
pub fn mask(deposit: &mut Deposit, secrets: &Secrets) {
    let Deposit { scope, location, worker, metadata, id, strength: _, half_life_days: _, at: _ } = deposit;
    [scope, location, worker].into_iter().for_each(|text| secrets.mask_in_place(text));
    secrets.mask_fields(metadata);
    mask_id(id, secrets);
}

/// Different ids must stay different, because deposits with the same id count once.
fn mask_id(id: &mut String, secrets: &Secrets) {
    if let Cow::Owned(masked) = secrets.mask(id) {
        *id = format!("{masked}-{:.8}", digest(&id));
    }
}
