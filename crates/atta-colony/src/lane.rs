//! A lane pulls one order for each free slot, and starts an actor for it.

use std::sync::Arc;

use anyhow::Result;
use atta_bus::{RunKey, Source};
use atta_wire::{Order, Report};
use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;

use crate::attempt::{Attempt, carry_out};
use crate::supervise::{Child, Scope};
use crate::worker::Worker;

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
            let slot = slots.clone().acquire_owned().await?;
            let delivery = orders.next().await?;
            let (lane, stop) = (self.clone(), scope.stop.child_token());
            let take = async move {
                let order: Order = delivery.read().await?;
                let lease = lane
                    .worker
                    .bus
                    .claim(&RunKey::new(&order.repo, &order.run), order.attempt, &lane.worker.id)
                    .await?;
                let acked = delivery.ack();
                let done = async {
                    let Some(lease) = lease else { return Ok(()) };
                    carry_out(Attempt::new(lane.worker, order, stop), lease, lane.source, lane.perform).await
                };
                // From here the lease stands for the order, so a lost acknowledgement does no harm.
                let (_, done) = tokio::join!(acked, done);
                drop(slot);
                done
            };
            scope.spawn(take).await?;
        }
    }
}
