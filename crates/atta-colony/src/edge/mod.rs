//! The `edge` group. Only it touches the user's repository, the forge, the tracker and chat.

mod access;
mod announce;
mod authorship;
mod base;
mod comments;
mod connections;
mod context;
mod deleted;
mod errors;
mod follow;
mod growth;
mod investigation;
mod learning;
mod learning_material;
mod live_config;
mod located;
mod publish;
mod queries;
mod rate_limit;
pub(crate) mod sign_in;
mod stopping;
mod take_up;
mod tickets;
mod triage;
mod triage_record;
mod webhooks;
mod weekly;

use std::sync::Arc;

use atta_bus::Sender;
use atta_flow::model::LaneName;
use atta_supervisor::Child;
pub use base::{Delivery, Pinned, check_delivery, pin};
pub use connections::Connections;
pub(crate) use context::RepoContext;
pub(crate) use webhooks::routes;

use crate::queue::consumer::Consumer;
use crate::telemetry::for_repo;

const PUBLISH_SLOTS: usize = 4;

fn helper<F>(name: &str, context: &Arc<RepoContext>, run: fn(Arc<RepoContext>) -> F) -> Child
where
    F: Future<Output = anyhow::Result<()>> + Send + 'static,
{
    Child::helper(name, &(context.clone(), run), |(context, run), _| {
        for_repo(&context.repository.name, run(context.clone()))
    })
}

pub(crate) fn children(context: &Arc<RepoContext>) -> Vec<Child> {
    let settings = &context.process.settings;
    let publish = Consumer {
        worker: context.process.clone(),
        name: LaneName::Effects.as_str().to_owned(),
        // On one machine, each pool has the credentials of the shell that started it.
        pool: settings.adopts.then(|| settings.pool.clone()),
        repo: Some(context.repository.name.clone()),
        sender: Sender::Edge,
        perform: context.clone(),
    };
    // A colony that a command started in the background never spends money on a schedule.
    let scheduled = [
        helper("loop", context, tickets::schedule::run),
        helper("integrator", context, triage::run),
        helper("weekly", context, weekly::run),
        helper("take-up", context, take_up::run),
        helper("access", context, access::run),
    ];
    let scheduled = scheduled.into_iter().filter(|_| !settings.background);
    // These names are shown by `atta status` and label metrics, so they stay as they are.
    let children = [
        publish.with_slots(PUBLISH_SLOTS),
        Child::essential("watcher", context, queries::answer_queries),
        helper("follower", context, follow::run),
        helper("herald", context, announce::run),
        helper("limits", context, live_config::run),
    ];
    children.into_iter().chain(scheduled).collect()
}
