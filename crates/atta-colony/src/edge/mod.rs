//! The `edge` group. Only it touches the user's repository, the forge, the tracker and chat.

mod announce;
mod authorship;
mod base;
mod comments;
mod connections;
mod context;
mod deleted;
mod errors;
mod follow;
mod investigation;
mod learning;
mod learning_material;
mod live_config;
mod publish;
mod queries;
mod rate_limit;
pub(crate) mod sign_in;
mod stopping;
mod tickets;
mod triage;
mod triage_record;
mod webhooks;

use std::sync::Arc;

use atta_bus::Sender;
use atta_flow::model::LaneName;
use atta_supervisor::Child;
pub use base::{Delivery, Pinned, check_delivery, pin};
pub use connections::Connections;
pub(crate) use context::RepoContext;
pub(crate) use webhooks::routes;

use crate::queue::consumer::Consumer;

const PUBLISH_SLOTS: usize = 4;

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
        Child::helper("loop", context, |context, _| tickets::schedule::run(context)),
        Child::helper("integrator", context, |context, _| triage::run(context)),
    ];
    let scheduled = scheduled.into_iter().filter(|_| !settings.background);
    // These names are shown by `atta status` and label metrics, so they stay as they are.
    let children = [
        publish.with_slots(PUBLISH_SLOTS),
        Child::essential("watcher", context, queries::answer_queries),
        Child::helper("follower", context, |context, _| follow::run(context)),
        Child::helper("herald", context, |context, _| announce::run(context)),
        Child::helper("limits", context, |context, _| live_config::run(context)),
    ];
    children.into_iter().chain(scheduled).collect()
}
