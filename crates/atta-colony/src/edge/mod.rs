//! The `edge` group: the only one that touches the user's repository, the forge and chat.

mod context;
mod conversation;
mod courier;
mod follower;
mod herald;
mod integrator;
mod investigation;
mod issue;
mod learning;
mod look;
mod looper;
mod matter_pass;
mod outlets;
mod post;
mod repository;
mod settings;
mod survey;
mod throttle;
mod tickets;
mod watcher;
mod webhooks;
mod work_list;

use std::sync::Arc;

use anyhow::Result;
use atta_bus::Source;
use atta_flow::decide::EFFECTS_LANE;
pub use outlets::Outlets;
pub use repository::{Pinned, Repository};
pub(crate) use settings::{mistake, secret};
pub(crate) use webhooks::routes;

use crate::queue::consumer::Consumer;
use crate::runtime::supervisor::Child;
pub(crate) use context::RepoContext;

const COURIER_SLOTS: usize = 4;

pub(crate) fn children(worker: &Arc<RepoContext>) -> Result<Vec<Child>> {
    let courier = Consumer {
        worker: worker.process.clone(),
        name: EFFECTS_LANE.to_owned(),
        // On one machine, each pool has the credentials of the shell that started it.
        pool: if worker.settings.adopts { worker.settings.pool.clone() } else { "*".to_owned() },
        repo: repository(worker)?.name.clone(),
        source: Source::Edge,
        perform: worker.clone(),
    };
    // A colony that started by itself never spends on a schedule.
    let scheduled = [
        Child::job("loop", worker, |worker, _| looper::run(worker)),
        Child::job("integrator", worker, |worker, _| integrator::run(worker)),
    ];
    let scheduled = scheduled.into_iter().filter(|_| !worker.settings.background);
    let children = [
        courier.with_slots(COURIER_SLOTS),
        Child::job("watcher", worker, watcher::answer_queries),
        Child::job("follower", worker, |worker, _| follower::run(worker)),
        Child::job("herald", worker, |worker, _| herald::run(worker)),
        Child::job("limits", worker, |worker, _| watcher::watch_limits(worker)),
    ];
    Ok(children.into_iter().chain(scheduled).collect())
}

fn repository(worker: &RepoContext) -> Result<&Repository> {
    Ok(&worker.repository)
}

#[async_trait::async_trait]
impl crate::queue::attempt::Perform for RepoContext {
    async fn perform(&self, attempt: &crate::queue::attempt::Attempt) -> Result<atta_wire::Report> {
        courier::perform(self, attempt).await
    }
}
