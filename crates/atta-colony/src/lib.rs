//! The actors of a worker, and the supervisor tree that they form.

mod agents;
mod edge;
mod engine;
mod field;
mod queue;
mod runtime;
pub mod telemetry;

use std::sync::Arc;

use anyhow::Result;
use atta_supervisor::{Child, Rules, Supervision};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::agents::{TeamFinding, examine_team, sandbox_caveat, wanted_limits};
use self::edge::RepoContext;
pub use self::edge::{Connections, Delivery, Pinned, check_delivery, pin};
pub use self::runtime::process::Process;
pub use self::runtime::settings::{Group, Settings};
use self::runtime::{heartbeat, http, lookout, lost_state, memory, peers};

/// Runs the worker's groups, and the children in `more`, until `stop`. Running steps then get time to save their work.
pub async fn serve(
    worker: Arc<Process>,
    listener: TcpListener,
    routes: axum::Router,
    more: Vec<Child>,
    stop: CancellationToken,
) -> Result<()> {
    let (settings, bus) = (&worker.settings, worker.bus.clone());
    let _ = worker.listens.set(listener.local_addr()?.to_string());
    let repos: Vec<_> = settings.repositories.iter().map(|repository| RepoContext::new(&worker, repository)).collect();
    let routes = if settings.runs(Group::Edge) { routes.merge(edge::routes(&repos)) } else { routes };
    let mut tree = vec![
        http::server(&worker, listener, routes)?,
        Child::essential("heartbeat", &worker, |worker, _| heartbeat::beat(worker)),
        Child::essential("presence", &worker, |worker, _| heartbeat::answer_pings(worker)),
        Child::helper("memory", &worker, |worker, _| memory::run(worker)),
    ];
    if settings.runs(Group::Engine) || settings.runs(Group::Edge) {
        tree.push(Child::helper("roster", &worker, |worker, _| async move {
            peers::listen(&worker.bus, &worker.peers).await
        }));
    }
    if worker.guard.is_on() {
        tree.push(Child::helper("guard", &worker, |worker, _| lost_state::watch(worker)));
    }
    if !repos.is_empty() {
        tree.push(Child::helper("lookout", &worker, |worker, _| lookout::run(worker)));
    }
    tree.extend(settings.groups.iter().map(|group| Child::group(group.name(), children(*group, &worker, &repos))));
    tree.extend(more);
    let restart = async {
        worker.guard.restart.cancelled().await;
        stop.cancel();
        std::future::pending().await
    };
    let supervision = Supervision {
        stop: stop.clone(),
        registry: worker.actors.clone(),
        rules: Rules::new(settings.config.colony.stuck()),
        is_outage: Arc::new(move || !bus.connected()),
        report: |actor, text| tracing::warn!(actor, "{text}"),
    };
    let ending =
        tokio::select! { ending = atta_supervisor::run(tree, supervision) => ending, never = restart => never };
    ending.map_err(|error| error.context("the worker gives up"))?;
    heartbeat::say_goodbye(&worker).await;
    Ok(())
}

fn children(group: Group, worker: &Arc<Process>, repos: &[Arc<RepoContext>]) -> Vec<Child> {
    match group {
        Group::Engine => engine::children(worker),
        Group::Agents => agents::children(worker),
        Group::Field => {
            let observers = for_each(repos, |one| field::children_for_repository(&one.process, &one.repository));
            [field::children(worker), observers].concat()
        }
        Group::Edge => {
            let sign_in = Child::helper("sign-in", worker, |worker, _| edge::sign_in::answer(worker));
            [for_each(repos, edge::children), vec![sign_in]].concat()
        }
    }
}

/// If there are several repositories, each gets its own supervisor.
fn for_each(contexts: &[Arc<RepoContext>], children: fn(&Arc<RepoContext>) -> Vec<Child>) -> Vec<Child> {
    match contexts {
        [only] => children(only),
        several => several.iter().map(|one| Child::group(&one.repository.name, children(one))).collect(),
    }
}
