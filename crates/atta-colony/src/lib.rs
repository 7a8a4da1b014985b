//! The actors of a worker, and their supervisor tree. Actors know subjects, never each other.

mod agents;
mod attempt;
pub mod canary;
pub mod case;
mod edge;
mod engine;
mod field;
mod heartbeat;
mod http;
mod intake;
mod lane;
mod matters;
pub mod observe;
pub mod proposals;
mod pulse;
mod secrets;
pub mod status;
mod supervise;
pub mod telemetry;
mod ticket_loop;
mod transcript;
mod wakefulness;
mod worker;

use std::sync::Arc;

pub use agents::sandbox_caveat;
use anyhow::Result;
use atta_wire::Presence;
pub use edge::{Outlets, Pinned, Repository};
pub use intake::Intake;
pub use matters::{Matters, fix_of};
pub use secrets::known_secrets;
use std::time::Duration;
use supervise::{Child, Tree};
pub use ticket_loop::{News, TicketLoop};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
pub use worker::{Group, Settings, Worker};

pub const DEFAULT_POOL: &str = "default";

/// Microseconds since the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

/// Runs the worker's groups until `stop`, and then lets the steps under way save their work.
pub async fn serve(worker: Arc<Worker>, listener: TcpListener, stop: CancellationToken) -> Result<()> {
    let _ = worker.listens.set(listener.local_addr()?.to_string());
    let routes = if worker.settings.repository.is_some() { edge::routes(&worker) } else { axum::Router::new() };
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
            Group::Field => field::children(&worker),
            Group::Edge => edge::children(&worker)?,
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
    supervise::run(tree, shared).await?;
    // Without this word, the others take it for dead.
    let farewell = async {
        worker.bus.send_heartbeat(&Presence { gone: true, ..worker.presence() }).await.and(worker.bus.flush().await)
    };
    let _ = tokio::time::timeout(Duration::from_secs(1), farewell).await;
    Ok(())
}
