//! The actors of a worker, and their supervisor tree. Actors know subjects, never each other.

mod agents;
mod attempt;
pub mod case;
mod edge;
mod engine;
mod field;
mod health;
mod intake;
mod lane;
mod matters;
pub mod observe;
pub mod proposals;
mod secrets;
mod supervise;
mod ticket_loop;
mod transcript;
mod worker;

use std::sync::Arc;

pub use agents::sandbox_caveat;
use anyhow::Result;
pub use edge::{Outlets, Pinned, Repository};
pub use intake::Intake;
pub use matters::{Matters, fix_of};
pub use secrets::known_secrets;
use supervise::Child;
pub use ticket_loop::{News, TicketLoop};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
pub use worker::{Group, Settings, Worker};

pub const DEFAULT_POOL: &str = "default";
pub const STABLE_TRACK: &str = "stable";

/// Microseconds since the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

/// Runs the worker's groups until `stop`, and then lets the steps under way save their work.
pub async fn serve(worker: Arc<Worker>, listener: TcpListener, stop: CancellationToken) -> Result<()> {
    let mut tree = health::children(&worker, listener)?;
    for group in &worker.settings.groups {
        let children = match group {
            Group::Engine => engine::children(&worker),
            Group::Agents => agents::children(&worker),
            Group::Field => field::children(&worker),
            Group::Edge => edge::children(&worker)?,
        };
        tree.push(Child::group(group.name(), children));
    }
    supervise::run(tree, stop).await
}
