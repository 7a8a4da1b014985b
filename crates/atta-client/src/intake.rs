//! Takes deposits in: it reads them from reports, masks them, records their source, and stores all or none.

use std::borrow::Cow;

use anyhow::Result;
use atta_bus::{Batch, Bus};
use atta_connectors::signals::{self, Context, Format, Report};
use atta_field::{Deposit, meta};
use atta_flow::model::RepoName;
use atta_screen::secrets::Secrets;
use atta_wire::{Problem, digest};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};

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
    source: String,
    run: Option<&'a str>,
    secrets: Secrets,
}

impl<'a> Intake<'a> {
    /// Each deposit that names no source gets `source`, unless that is empty.
    pub fn new(source: String, secrets: &Secrets) -> Self {
        Self { batch: Batch::default(), withdrawing: 0, source, run: None, secrets: secrets.and_logins() }
    }

    pub fn in_run(self, run: &'a str) -> Self {
        Self { run: Some(run), ..self }
    }

    pub fn count(&self) -> usize {
        self.batch.count() - self.withdrawing
    }

    pub fn add(&mut self, mut deposit: Deposit) -> Result<(), Problem> {
        mask(&mut deposit, &self.secrets);
        let withdraws = deposit.strength == 0.0;
        self.add_masked(deposit).map(|()| self.withdrawing += usize::from(withdraws))
    }

    fn add_masked(&mut self, mut deposit: Deposit) -> Result<(), Problem> {
        deposit.metadata.extend(self.run.map(|run| (meta::RUN.to_owned(), run.into())));
        if !self.source.is_empty() {
            deposit.metadata.entry(meta::SOURCE).or_insert_with(|| self.source.as_str().into());
        }
        self.batch.add(&deposit)
    }

    /// Reads deposits that a person or a program has written. It masks them first, so no error quotes a secret.
    pub fn read_deposits(&mut self, report: &Report, now: Timestamp) -> Result<(), Problem> {
        atta_field::check_size(report.bytes())?;
        let secrets = &self.secrets.clone();
        let mask = |json: &mut Value| {
            if let Some(Value::String(id)) = json.get_mut("id") {
                mask_id(id, secrets);
            }
            secrets.mask_json(json);
        };
        atta_field::parse_each(|| report.reader(), now, mask, |deposit| self.add_masked(deposit))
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
        let count = self.count();
        bus.deposit_batch(repo, track, self.batch).await.map(|()| count)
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
