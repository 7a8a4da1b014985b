//! One attempt at a step: the work, the heartbeat that keeps its lease, and its report.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;
use atta_bus::{Held, RunKey, Source};
use atta_config::Release;
use atta_git::origin::Origin;
use atta_sandbox::Bounds;
use atta_screen::secrets::Secrets;
use atta_wire::report::Body;
use atta_wire::{Base, Checkpoint, Failure, FailureKind, Input, Order, Report, Spend, input};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::queue::transcript::Transcript;
use crate::runtime::lock::lock;
use crate::runtime::process::Process;
use crate::runtime::suspend::SuspendWatch;
use crate::telemetry::{metrics, trace};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long work goes on without the broker. A restart is quicker, so it costs no step.
const ALONE_AT_MOST: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(200);

/// Does the work of the orders in one lane.
#[async_trait::async_trait]
pub(crate) trait Perform: Send + Sync {
    async fn perform(&self, attempt: &Attempt) -> Result<Report>;
}

pub(crate) struct Attempt {
    pub worker: Arc<Process>,
    pub order: Order,
    pub base: Base,
    pub head: Checkpoint,
    pub stop: CancellationToken,
    pub transcript: Transcript,
    pub spend: Mutex<Option<Spend>>,
    notes: Mutex<Vec<String>>,
    secrets: OnceLock<Secrets>,
}

impl Attempt {
    pub fn new(worker: Arc<Process>, order: Order, stop: CancellationToken) -> Self {
        let (base, head) = (order.base.clone().unwrap_or_default(), order.head.clone().unwrap_or_default());
        Self {
            transcript: Transcript::new(worker.bus.clone(), &order),
            worker,
            order,
            base,
            head,
            stop,
            spend: Mutex::default(),
            notes: Mutex::default(),
            secrets: OnceLock::new(),
        }
    }

    /// It comes before anything that could print a secret, since it says which there are.
    pub async fn release(&self) -> Result<Arc<Release>> {
        let release = self.worker.release(&self.order.release).await?;
        let checkout = self.worker.settings.checkout.as_ref().map(Origin::root);
        self.secrets.get_or_init(|| atta_client::known_secrets(&release.config, checkout));
        Ok(release)
    }

    pub fn secrets(&self) -> &Secrets {
        static NONE: Secrets = Secrets::NONE;
        self.secrets.get().unwrap_or(&NONE)
    }

    /// A step has several commands, each within `timeout`, and may wait for others' turns first.
    pub fn allow(&self, timeout: Duration) {
        crate::runtime::activity::allow(4 * timeout + self.worker.settings.config.colony.stuck());
    }

    /// For the report, however the attempt ends.
    pub fn note(&self, notes: impl IntoIterator<Item = String>) {
        let mut known = lock(&self.notes);
        for note in notes {
            if !known.contains(&note) {
                known.push(note);
            }
        }
    }

    /// What new work is squashed onto.
    pub fn parent(&self) -> Checkpoint {
        self.order.parent.clone().unwrap_or_else(|| self.base.checkpoint())
    }

    pub fn bounds(&self) -> Bounds {
        let (total, silence) =
            (Duration::from_millis(self.order.timeout_millis), Duration::from_millis(self.order.silence_millis));
        Bounds { total, silence, stop: self.stop.clone() }
    }

    /// Stores a blob that finished work depends on, waiting out a broker that is restarting.
    pub async fn keep(&self, bytes: &[u8]) -> Result<String> {
        persist(|| self.worker.bus.put_blob(bytes)).await
    }

    /// A checkpoint's pack. The base has none.
    pub async fn pack_of(&self, checkpoint: &Checkpoint) -> Result<Vec<u8>> {
        if checkpoint.pack.is_empty() { Ok(Vec::new()) } else { self.worker.bus.blob(&checkpoint.pack).await }
    }
}

pub(crate) fn report(body: Body) -> Report {
    Report { body: Some(body), ..Report::default() }
}

pub(crate) fn failure(kind: FailureKind, message: impl Into<String>) -> Report {
    report(Body::Failure(Failure::new(kind, message)))
}

async fn persist<T, F: Future<Output = Result<T>>>(action: impl Fn() -> F) -> Result<T> {
    let deadline = Instant::now() + ALONE_AT_MOST;
    loop {
        match action().await {
            Err(_) if Instant::now() < deadline => sleep(RETRY).await,
            result => return result,
        }
    }
}

pub(crate) async fn carry_out(attempt: Attempt, mut lease: Held, source: Source, perform: &dyn Perform) -> Result<()> {
    let (bus, order) = (&attempt.worker.bus, &attempt.order);
    let _working = attempt.worker.working(&format!("run {} {}", order.run, order.path));
    attempt.allow(Duration::from_millis(order.timeout_millis));
    let (awake, began) = (SuspendWatch::new(), Instant::now());
    let work = async {
        let connections = bus.connections();
        let outcome = attempt
            .transcript
            .streamed_during(perform.perform(&attempt), |text| attempt.secrets().mask_in_place(text))
            .await;
        let mut report = outcome.unwrap_or_else(|error| {
            tracing::warn!(run = order.run, step = order.path, "{error:#}");
            let broker_went = !bus.connected() || bus.connections() != connections;
            failure(if broker_went { FailureKind::Lost } else { FailureKind::Internal }, format!("{error:#}"))
        });
        // Its connections have dropped, and its time limits may have run out, through no fault of the step.
        if let Some(Body::Failure(cause)) = report.body.as_mut().filter(|_| awake.has_slept()) {
            *cause = Failure::new(FailureKind::Interrupted, format!("the machine was asleep: {}", cause.message));
        }
        (report.attempt, report.spend) = (order.attempt, lock(&attempt.spend).clone());
        report.notes.splice(..0, std::mem::take(&mut *lock(&attempt.notes)));
        attempt.secrets().mask_report(&mut report);
        trace::step_ended(&report);
        metrics::step_ended(order, &report, began.elapsed());
        let (key, input) = (RunKey::new(&order.repo, &order.run), Input { kind: Some(input::Kind::Report(report)) });
        persist(|| bus.send_input(source, &key, &input)).await
    };
    tokio::select! {
            sent = work => sent,
            never = heartbeat(&attempt, &mut lease) => match never {},
    never = awake.watch() => match never {},
        }
}

async fn heartbeat(attempt: &Attempt, lease: &mut Held) -> Infallible {
    let mut renewed = Instant::now();
    loop {
        sleep(HEARTBEAT.min(attempt.worker.settings.config.colony.lease() / 4)).await;
        attempt.worker.touch();
        let spend = lock(&attempt.spend).clone();
        match lease.renew(spend).await {
            Ok(true) => renewed = Instant::now(),
            Err(_) if renewed.elapsed() < ALONE_AT_MOST => {}
            Ok(false) | Err(_) => attempt.stop.cancel(),
        }
    }
}
