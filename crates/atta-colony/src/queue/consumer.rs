//! Serves one lane: it pulls one order for each free slot, and starts an actor for the order.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::{Lane, Sender};
use atta_flow::model::RepoName;
use atta_supervisor::activity::{idle, sleep};
use atta_supervisor::{Child, Scope};
use atta_warden::stops::paused_for;
use atta_wire::Order;
use futures_util::FutureExt;
use tokio::sync::Semaphore;

use super::actor::AttemptActor;
use super::attempt::{ActiveAttempt, Perform};
use super::fair_share::FairShare;
use crate::runtime::process::Process;

const PAUSE_POLL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Consumer {
    pub worker: Arc<Process>,
    pub name: String,
    /// `None` serves all pools.
    pub pool: Option<String>,
    /// `None` serves all repositories.
    pub repo: Option<RepoName>,
    pub sender: Sender,
    pub perform: Arc<dyn Perform>,
}

impl Consumer {
    pub fn with_slots(self, slots: usize) -> Child {
        let name = self.name.clone();
        Child::essential(&name, &(self, Arc::new(Semaphore::new(slots))), |(lane, slots), scope| {
            lane.serve(slots, scope)
        })
    }

    async fn serve(self, slots: Arc<Semaphore>, scope: Scope) -> Result<()> {
        let (worker, bus) = (&self.worker, &self.worker.bus);
        let lane = Lane {
            pool: self.pool.as_deref(),
            track: &worker.settings.track,
            name: &self.name,
            repo: self.repo.as_ref(),
        };
        // A lane of agents may have to wait for an engine, which creates its consumer.
        let (mut orders, mut share) = (idle(bus.orders(lane)).await?, FairShare::default());
        if let Some(repo) = &self.repo {
            orders.pull_patiently(worker.news.listen(repo).0);
        }
        loop {
            let next = async { anyhow::Ok((slots.clone().acquire_owned().await?, orders.next().await?)) };
            let Some(next) = idle(worker.draining.run_until_cancelled(next)).await else { break };
            let (slot, message) = next?;
            if self.must_wait().await? {
                message.put_back().await?;
                while self.must_wait().await? {
                    sleep(PAUSE_POLL).await;
                }
                continue;
            }
            let (order, trace, message) = match share.take_instead(bus, lane, &message).await? {
                Some((order, trace)) => message.put_back().await.map(|()| (order, trace, None))?,
                None => match message.read::<Order>().await {
                    Ok(order) => (order, message.trace().to_owned(), Some(message)),
                    // A bad order must not stop the lane. The sweeper queues a good one in its place.
                    Err(error) => {
                        tracing::warn!(lane = self.name, "dropping an order: {error:#}");
                        message.ack().await?;
                        continue;
                    }
                },
            };
            // Other repositories share this lane. The sweeper queues the order again after the pause.
            if self.repo.is_none() && paused_for(&bus.stops().await?, &order.repo).is_some() {
                if let Some(message) = message {
                    message.ack().await?;
                }
                continue;
            }
            let attempt = ActiveAttempt::new(worker.clone(), order, scope.stop.child_token());
            share.served(&attempt.key.repo);
            let actor = AttemptActor::new(attempt, self.sender, self.perform.clone());
            let held = (slot, worker.steps.token(), self.runs_agents().then(|| worker.agent_steps.token()));
            let work = actor.clone().run(message, trace).map(move |ending| (ending, held).0);
            scope.spawn_with_recovery(&format!("{}/step", self.name), work, |cause| actor.recover(cause)).await?;
        }
        // Without the subscription, the broker sends nothing in answer to the last pull.
        drop(orders);
        idle(std::future::pending()).await
    }

    fn runs_agents(&self) -> bool {
        self.sender == Sender::Agents
    }

    /// A worker with a full disk leaves steps to the others. On one machine all disks are equally full, so there it
    /// takes the step, which then stops its run.
    async fn must_wait(&self) -> Result<bool> {
        let full = self.runs_agents() && !self.worker.settings.adopts && self.worker.low_disk().is_some();
        let repo = self.repo.as_ref().map_or("", RepoName::as_str);
        Ok(full || self.worker.has_lost_state().await? || paused_for(&self.worker.bus.stops().await?, repo).is_some())
    }
}
