//! The actor of one attempt. It claims and renews the lease, runs the work, and sends the report.
//!
//! The work has its own thread, so a blocking call in it cannot delay the lease, the transcript or another actor.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use atta_bus::{HeldLease, QueuedMessage, RunKey, Sender};
use atta_supervisor::{activity, on_own_thread};
use atta_text::english;
use atta_wire::report::Body;
use atta_wire::{Failure, FailureKind, Input, Report, input};
use futures_util::future::OptionFuture;
use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::attempt::{ActiveAttempt, LONGEST_OUTAGE, Perform, failure, persist};
use crate::runtime::suspend::SuspendWatch;
use crate::telemetry::{metrics, trace};

const RENEW_EVERY: Duration = Duration::from_secs(1);

pub(super) struct AttemptActor {
    attempt: ActiveAttempt,
    sender: Sender,
    perform: Arc<dyn Perform>,
    /// True from claiming the lease until sending the report begins. Only then may a failure be reported.
    owes_report: AtomicBool,
}

impl AttemptActor {
    pub fn new(attempt: ActiveAttempt, sender: Sender, perform: Arc<dyn Perform>) -> Arc<Self> {
        Arc::new(Self { attempt, sender, perform, owes_report: false.into() })
    }

    /// `message` is the order's message, if it is still in the queue. `parent` is the trace that the order came with.
    pub async fn run(self: Arc<Self>, message: Option<QueuedMessage>, parent: String) -> Result<()> {
        let ActiveAttempt { worker, order, stop, .. } = &self.attempt;
        // If the supervisor ends this actor, the attempt's commands must end too.
        let _stop = stop.drop_guard_ref();
        let lease = worker.bus.claim(&self.key(), order.attempt.into(), &worker.id).await?;
        let work = async {
            let Some(mut lease) = lease else { return Ok(()) };
            self.owes_report.store(true, Ordering::Relaxed);
            let _working = activity::working_for(&order.run, &format!("run {} {}", order.run, order.path));
            self.attempt.allow(Duration::from_millis(order.timeout_millis));
            let suspend = SuspendWatch::new();
            tokio::select! {
                sent = self.work(&suspend).instrument(trace::step(order, &parent)) => sent,
                never = self.renew(&mut lease) => match never {},
                never = suspend.watch() => match never {},
            }
        };
        // From here on the lease protects the order, so a lost acknowledgement does no harm.
        tokio::join!(OptionFuture::from(message.map(QueuedMessage::ack)), work).1
    }

    /// Reports that the actor panicked or was stuck. The engine then orders a new attempt, without waiting for the
    /// lease to expire, and the run's log counts the restarts.
    pub async fn recover(self: Arc<Self>, cause: String) -> Result<()> {
        if !self.owes_report.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.send(self.attempt.complete(failure(FailureKind::Lost, cause))).await
    }

    fn key(&self) -> RunKey {
        self.attempt.key.clone()
    }

    async fn work(self: &Arc<Self>, suspend: &SuspendWatch) -> Result<()> {
        let (attempt, actor) = (&self.attempt, self.clone());
        let (bus, order) = (&attempt.worker.bus, &attempt.order);
        let (connections, began) = (bus.connections(), Instant::now());
        let work = on_own_thread(async move { actor.perform.perform(&actor.attempt).await });
        let outcome = attempt.transcript.streamed_during(work, |text| attempt.secrets().mask_in_place(text)).await;
        let mut report = outcome.flatten().unwrap_or_else(|error| {
            tracing::warn!(run = order.run, step = order.path, "{error:#}");
            let lost_broker = !bus.connected() || bus.connections() != connections;
            failure(if lost_broker { FailureKind::Lost } else { FailureKind::Internal }, format!("{error:#}"))
        });
        // A suspend drops the step's connections and can exceed its time limits, which is not the step's fault.
        if let Some(Body::Failure(cause)) = report.body.as_mut().filter(|_| suspend.has_slept()) {
            *cause = Failure::new(FailureKind::Interrupted, english!("worker.machine_slept", message = cause.message));
        }
        let report = attempt.complete(report);
        trace::step_ended(&report);
        metrics::step_ended(order, &report, began.elapsed());
        self.send(report).await
    }

    async fn send(&self, report: Report) -> Result<()> {
        self.owes_report.store(false, Ordering::Relaxed);
        let (key, input) = (self.key(), Input { kind: Some(input::Kind::Report(report)) });
        persist(|| self.attempt.worker.bus.send_input(self.sender, &key, &input)).await
    }

    async fn renew(&self, lease: &mut HeldLease) -> Infallible {
        let ActiveAttempt { worker, spend, renew_now, line, stop, .. } = &self.attempt;
        let mut renewed = Instant::now();
        loop {
            let pause = RENEW_EVERY.min(worker.settings.config.colony.lease() / 4);
            let _ = timeout(pause, renew_now.notified()).await;
            worker.touch();
            let spend = spend.lock().clone();
            lease.show(line.preview.lock().clone());
            match lease.renew(spend).await {
                Ok(true) => renewed = Instant::now(),
                Err(_) if renewed.elapsed() < LONGEST_OUTAGE => {}
                Ok(false) | Err(_) => stop.cancel(),
            }
            line.hear(lease.wishes());
        }
    }
}
