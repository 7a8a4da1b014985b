//! An attempt that a worker is running: its order, and what it collects for its report.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use atta_bus::RunKey;
use atta_config::Release;
use atta_flow::model::{CommitId, ReleaseId, RepoName};
use atta_git::origin::Origin;
use atta_git::{Cache, PrivateMirror, SealedCache};
use atta_sandbox::{Bounds, Lock};
use atta_screen::secrets::Secrets;
use atta_wire::Note;
use atta_wire::order::Work;
use atta_wire::report::Body;
use atta_wire::{Base, Checkpoint, Failure, FailureKind, Order, Report, Spend};
use backon::{ConstantBuilder, Retryable};
use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::line::Line;
use super::refusals::RefusalLog;
use super::transcript::Transcript;
use crate::runtime::process::Process;

/// Work continues for this long without the broker. A restart of the broker is quicker, so it costs no step.
pub(super) const LONGEST_OUTAGE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(200);

/// Does the work of the orders in one lane.
#[async_trait::async_trait]
pub(crate) trait Perform: Send + Sync {
    async fn perform(&self, attempt: &ActiveAttempt) -> Result<Report>;
}

pub(crate) struct ActiveAttempt {
    pub worker: Arc<Process>,
    pub order: Order,
    /// The order's run.
    pub key: RunKey,
    pub base: Base,
    pub head: Checkpoint,
    pub stop: CancellationToken,
    pub transcript: Transcript,
    pub spend: Mutex<Option<Spend>>,
    /// This makes the lease carry news at once. Spending must be known if the worker is killed.
    pub renew_now: Notify,
    pub line: Line,
    pub refusals: RefusalLog,
    /// A sealed attempt has a mirror of its own.
    pub private_mirror: OnceCell<PrivateMirror>,
    /// From the first use of the mirror until the attempt ends, nobody discards it.
    pub cache_use: OnceCell<Lock>,
    sealed_cache: OnceCell<SealedCache>,
    pub login_tokens: Mutex<Vec<String>>,
    notes: Mutex<Vec<Note>>,
    secrets: OnceLock<Secrets>,
    secrets_after_session: OnceLock<Secrets>,
}

impl ActiveAttempt {
    pub fn new(worker: Arc<Process>, order: Order, stop: CancellationToken) -> Self {
        let (base, head) = (order.base.clone().unwrap_or_default(), order.head.clone().unwrap_or_default());
        Self {
            key: RunKey::new(&RepoName::from(&order.repo), &order.run),
            transcript: Transcript::new(worker.bus.clone(), &order),
            worker,
            order,
            base,
            head,
            stop,
            spend: Mutex::default(),
            renew_now: Notify::new(),
            line: Line::default(),
            refusals: RefusalLog::default(),
            private_mirror: OnceCell::new(),
            cache_use: OnceCell::new(),
            sealed_cache: OnceCell::new(),
            login_tokens: Mutex::default(),
            notes: Mutex::default(),
            secrets: OnceLock::new(),
            secrets_after_session: OnceLock::new(),
        }
    }

    /// Returns the run's release. Call this before anything that could print a secret, because the release says which
    /// secrets exist.
    pub async fn release(&self) -> Result<Arc<Release>> {
        let release = self.worker.release(&ReleaseId::from(&self.order.release)).await?;
        let checkout = self.worker.settings.checkout.as_ref().map(Origin::root);
        self.secrets.get_or_init(|| atta_client::known_secrets(&release.config, checkout));
        Ok(release)
    }

    pub async fn cache(&self) -> Result<Cache> {
        let Some(seal) = &self.order.seal else { return Ok(self.worker.cache(&self.key.repo)) };
        // No role's checkout may start from what the hidden tests have left.
        let kind = match &self.order.work {
            _ if seal.is_candidate => "history",
            Some(Work::Checks(order)) if order.grades => "hidden",
            _ => "roles",
        };
        // A candidate's run has no agent, so it may see any commit.
        let may_follow = |other: &str| seal.is_candidate || seal.earlier.iter().any(|own| own == other);
        let (dir, base) = (&self.worker.settings.dir, self.base_commit());
        let take = || SealedCache::take(dir, (&self.key.repo, kind), &base, may_follow);
        Ok(Cache(self.sealed_cache.get_or_try_init(take).await?.cache.0.clone()))
    }

    pub fn base_commit(&self) -> CommitId {
        CommitId::from(&self.base.commit)
    }

    pub fn head_commit(&self) -> CommitId {
        CommitId::from(&self.head.commit)
    }

    pub fn secrets(&self) -> &Secrets {
        static NONE: Secrets = Secrets::NONE;
        self.secrets_after_session.get().or(self.secrets.get()).unwrap_or(&NONE)
    }

    /// Returns the secrets with the agent's login, which it may have renewed since they were read.
    pub fn secrets_now(&self) -> Secrets {
        let mut secrets = self.secrets().clone();
        self.login_tokens.lock().iter().for_each(|token| secrets.add("the agent's login", token));
        secrets
    }

    /// Call this once, after the agent's session.
    pub fn add_login_tokens(&self) {
        let _ = self.secrets_after_session.set(self.secrets_now());
    }

    /// Extends the time after which the attempt counts as stuck.
    pub fn allow(&self, timeout: Duration) {
        atta_supervisor::activity::allow(longest_step(timeout) + self.worker.settings.config.colony.stuck());
    }

    /// Adds notes to the report. They are sent however the attempt ends.
    pub fn note(&self, notes: impl IntoIterator<Item = impl Into<Note>>) {
        let mut known = self.notes.lock();
        for note in notes.into_iter().map(Into::into) {
            if !known.contains(&note) {
                known.push(note);
            }
        }
    }

    /// Completes a report with what the attempt has collected, and masks the secrets in it.
    pub(super) fn complete(&self, mut report: Report) -> Report {
        (report.attempt, report.spend) = (self.order.attempt, self.spend.lock().clone());
        report.notes.splice(..0, self.notes.lock().clone());
        report.refusals = self.refusals.for_report();
        self.secrets().mask_report(&mut report);
        report
    }

    /// Returns the commit that new work is squashed onto.
    pub fn parent(&self) -> Checkpoint {
        self.order.parent.clone().unwrap_or_else(|| self.base.checkpoint())
    }

    pub fn bounds(&self) -> Bounds {
        let (total, silence) =
            (Duration::from_millis(self.order.timeout_millis), Duration::from_millis(self.order.silence_millis));
        Bounds { total, silence, stop: self.stop.clone() }
    }

    /// Stores a blob that finished work depends on. It waits for a broker that is restarting.
    pub async fn keep(&self, bytes: &[u8]) -> Result<String> {
        persist(|| self.worker.bus.put_blob(bytes)).await
    }

    /// Returns a checkpoint's pack. The base has none.
    pub async fn pack_of(&self, checkpoint: &Checkpoint) -> Result<Vec<u8>> {
        atta_client::checkpoints::pack_of(&self.worker.bus, checkpoint).await
    }
}

/// A step has several commands, each limited by `timeout`, and may first wait for locks.
pub(crate) fn longest_step(timeout: Duration) -> Duration {
    4 * timeout
}

pub(crate) fn report(body: Body) -> Report {
    Report { body: Some(body), ..Report::default() }
}

pub(crate) fn failure(kind: FailureKind, message: impl Into<String>) -> Report {
    report(Body::Failure(Failure::new(kind, message)))
}

/// Repeats a write until the broker takes it, for up to `LONGEST_OUTAGE`.
pub(super) async fn persist<T, F: Future<Output = Result<T>>>(write: impl FnMut() -> F) -> Result<T> {
    let deadline = Instant::now() + LONGEST_OUTAGE;
    write.retry(ConstantBuilder::new().with_delay(RETRY).without_max_times()).when(|_| Instant::now() < deadline).await
}
