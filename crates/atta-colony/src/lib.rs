//! The actors of a worker, and their supervisor tree. Actors know subjects, never each other.

mod agents;
mod edge;
mod engine;
mod field;
mod queue;
mod runtime;
pub mod telemetry;

use std::sync::Arc;

pub use agents::sandbox_caveat;
use anyhow::Result;
use atta_wire::Presence;
use edge::RepoContext;
pub use edge::{Connections, Pinned, check_delivery, pin};
pub use runtime::process::Process;
pub use runtime::settings::{Group, Settings};
use runtime::supervisor::{self, Child, Tree};
use runtime::{heartbeat, http};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// Runs the worker's groups until `stop`, and then lets the steps under way save their work.
pub async fn serve(
    worker: Arc<Process>,
    listener: TcpListener,
    routes: axum::Router,
    stop: CancellationToken,
) -> Result<()> {
    let _ = worker.listens.set(listener.local_addr()?.to_string());
    let each: Vec<_> =
        worker.settings.repositories.iter().map(|repository| RepoContext::new(&worker, repository)).collect();
    let routes = if worker.settings.groups.contains(&Group::Edge) { routes.merge(edge::routes(&each)) } else { routes };
    let mut tree = vec![
        http::server(&worker, listener, routes)?,
        Child::job("heartbeat", &worker, |worker, _| heartbeat::beat(worker)),
        Child::job("presence", &worker, |worker, _| heartbeat::answer_pings(worker)),
    ];
    if [Group::Engine, Group::Edge].iter().any(|group| worker.settings.groups.contains(group)) {
        tree.push(Child::job("roster", &worker, |worker, _| heartbeat::listen(worker)));
    }
    for group in &worker.settings.groups {
        let children = match group {
            Group::Engine => engine::children(&worker),
            Group::Agents => agents::children(&worker),
            Group::Field => [
                field::children(&worker),
                for_each(&each, |one| field::children_for_repository(&one.process, &one.repository)),
            ]
            .concat(),
            Group::Edge => [
                for_each(&each, edge::children),
                vec![Child::job("sign-in", &worker, |worker, _| edge::sign_in::answer(worker))],
            ]
            .concat(),
        };
        tree.push(Child::group(group.name(), children));
    }
    let bus = worker.bus.clone();
    let shared = Tree {
        stop,
        pulses: worker.pulses.clone(),
        first_delay: Duration::from_millis(100),
        excused: Arc::new(move || !bus.connected()),
    };
    supervisor::run(tree, shared).await?;
    // Without this word, the others take it for dead.
    let farewell = async {
        worker.bus.send_heartbeat(&Presence { gone: true, ..worker.presence() }).await.and(worker.bus.flush().await)
    };
    let _ = tokio::time::timeout(Duration::from_secs(1), farewell).await;
    Ok(())
}

/// Among several, each repository has a supervisor of its own.
fn for_each(contexts: &[Arc<RepoContext>], children: fn(&Arc<RepoContext>) -> Vec<Child>) -> Vec<Child> {
    match contexts {
        [only] => children(only),
        several => several.iter().map(|one| Child::group(&one.repository.name, children(one))).collect(),
    }
}
