//! A lane pulls one order for each free slot, and starts an actor for it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::{Delivery, RunKey, Source};
use atta_warden::stops::paused;
use atta_wire::{Order, Report};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::attempt::{Attempt, carry_out};
use crate::supervise::{Child, Scope};
use crate::telemetry::trace;
use crate::worker::Worker;

const PAUSE_POLL: Duration = Duration::from_millis(500);

pub(crate) type Perform = for<'a> fn(&'a Attempt) -> BoxFuture<'a, Result<Report>>;

#[derive(Clone)]
pub(crate) struct Lane {
    pub worker: Arc<Worker>,
    pub name: String,
    pub pool: String,
    pub repo: String,
    pub source: Source,
    pub perform: Perform,
}

impl Lane {
    pub fn with_slots(self, slots: usize) -> Child {
        Child::job(&self.name.clone(), &(self, Arc::new(Semaphore::new(slots))), |(lane, slots), scope| {
            lane.serve(slots, scope)
        })
    }

    async fn serve(self, slots: Arc<Semaphore>, scope: Scope) -> Result<()> {
        let bus = &self.worker.bus;
        let mut orders = bus
            .orders(atta_bus::Lane {
                pool: &self.pool,
                track: &self.worker.settings.track,
                name: &self.name,
                repo: &self.repo,
            })
            .await?;
        loop {
            let next = async { anyhow::Ok((slots.clone().acquire_owned().await?, orders.next().await?)) };
            let Some(next) = self.worker.draining.run_until_cancelled(next).await else { break };
            let (slot, delivery) = next?;
            if paused(&bus.stops().await?).is_some() {
                delivery.put_back().await?;
                while paused(&bus.stops().await?).is_some() {
                    sleep(PAUSE_POLL).await;
                }
                continue;
            }
            let take = self.clone().take(delivery, scope.stop.child_token());
            scope
                .spawn(
                    &format!("{}/step", self.name),
                    self.worker.steps.track_future(take.map(move |done| (done, slot).0)),
                )
                .await?;
        }
        // Without its subscription, the broker sends its last pull nothing.
        drop(orders);
        std::future::pending().await
    }

    async fn take(self, delivery: Delivery, stop: CancellationToken) -> Result<()> {
        let order: Order = delivery.read().await?;
        let lease =
            self.worker.bus.claim(&RunKey::new(&order.repo, &order.run), order.attempt, &self.worker.id).await?;
        let span = trace::step(&order, delivery.trace());
        let done = async {
            let Some(lease) = lease else { return Ok(()) };
            carry_out(Attempt::new(self.worker, order, stop), lease, self.source, self.perform).instrument(span).await
        };
        // From here the lease stands for the order, so a lost acknowledgement does no harm.
        tokio::join!(delivery.ack(), done).1
    }
}
