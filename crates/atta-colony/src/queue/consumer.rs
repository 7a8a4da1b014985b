//! A lane pulls one order for each free slot, and starts an actor for it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::{Delivery, RunKey, Source};
use atta_warden::stops::paused;
use atta_wire::Order;
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::queue::attempt::{Attempt, Perform, carry_out};
use crate::queue::fair_share::FairShare;
use crate::runtime::process::Process;
use crate::runtime::supervisor::{Child, Scope};
use crate::telemetry::trace;

const PAUSE_POLL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Consumer {
    pub worker: Arc<Process>,
    pub name: String,
    pub pool: String,
    pub repo: String,
    pub source: Source,
    pub perform: Arc<dyn Perform>,
}

impl Consumer {
    pub fn with_slots(self, slots: usize) -> Child {
        Child::job(&self.name.clone(), &(self, Arc::new(Semaphore::new(slots))), |(lane, slots), scope| {
            lane.serve(slots, scope)
        })
    }

    async fn serve(self, slots: Arc<Semaphore>, scope: Scope) -> Result<()> {
        let bus = &self.worker.bus;
        let lane =
            atta_bus::Lane { pool: &self.pool, track: &self.worker.settings.track, name: &self.name, repo: &self.repo };
        let (mut orders, mut rota) = (bus.orders(lane).await?, FairShare::default());
        loop {
            let next = async { anyhow::Ok((slots.clone().acquire_owned().await?, orders.next().await?)) };
            let Some(next) = self.worker.draining.run_until_cancelled(next).await else { break };
            let (slot, delivery) = next?;
            if self.must_wait().await? {
                delivery.put_back().await?;
                while self.must_wait().await? {
                    sleep(PAUSE_POLL).await;
                }
                continue;
            }
            let (order, trace, delivery) = match rota.out_of_turn(bus, lane, &delivery).await? {
                Some((order, trace)) => delivery.put_back().await.map(|()| (order, trace, None))?,
                None => match delivery.read::<Order>().await {
                    Ok(order) => (order, delivery.trace().to_owned(), Some(delivery)),
                    // It must not bring the lane down. The sweeper queues a sound one.
                    Err(error) => {
                        tracing::warn!(lane = self.name, "dropping an order: {error:#}");
                        delivery.ack().await?;
                        continue;
                    }
                },
            };
            rota.served(&order.repo);
            let take = self.clone().take(order, trace, delivery, scope.stop.child_token());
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

    /// A full worker leaves steps to the others. On one machine they are as full, so the step is taken and stops its run.
    async fn must_wait(&self) -> Result<bool> {
        let full = self.source == Source::Agents && !self.worker.settings.adopts && self.worker.low_disk().is_some();
        Ok(full || paused(&self.worker.bus.stops().await?).is_some())
    }

    async fn take(
        self,
        order: Order,
        trace: String,
        delivery: Option<Delivery>,
        stop: CancellationToken,
    ) -> Result<()> {
        let lease =
            self.worker.bus.claim(&RunKey::new(&order.repo, &order.run), order.attempt, &self.worker.id).await?;
        let span = trace::step(&order, &trace);
        let done = async {
            let Some(lease) = lease else { return Ok(()) };
            carry_out(Attempt::new(self.worker, order, stop), lease, self.source, &*self.perform).instrument(span).await
        };
        // From here the lease stands for the order, so a lost acknowledgement does no harm.
        tokio::join!(OptionFuture::from(delivery.map(Delivery::ack)), done).1
    }
}
