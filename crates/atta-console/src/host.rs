//! What the console needs from the process that serves it.

use std::sync::Arc;

use atta_bus::{Bus, Index};
use atta_client::saved::Saved;
use atta_client::{RepoClient, Repository};
use atta_config::Config;
use atta_flow::model::{ReleaseId, RepoName};
use atta_wire::Presence;
use futures_util::future::BoxFuture;

pub trait Host: Send + Sync {
    fn bus(&self) -> &Bus;
    fn client(&self, repo: &RepoName, requester: &str) -> RepoClient;
    /// Returns the configuration as it was when the process started.
    fn config(&self) -> &Config;
    fn repositories(&self) -> &[Repository];
    fn index(&self) -> BoxFuture<'_, anyhow::Result<Arc<Index>>>;
    fn release<'a>(&'a self, id: &'a ReleaseId) -> BoxFuture<'a, anyhow::Result<std::sync::Arc<atta_config::Release>>>;
    fn saved(&self) -> Saved<'_>;
    /// Returns true if a newer worker takes the new runs.
    fn is_superseded(&self) -> bool;
    /// Returns the workers whose heartbeats arrive.
    fn workers(&self) -> Vec<Presence>;
    /// Tells the process that a person uses the console, so that a local colony keeps running.
    fn visited(&self);
}
