//! Lets a worker serve the console.

use std::sync::Arc;

use atta_bus::{Bus, Index};
use atta_client::saved::Saved;
use atta_client::{RepoClient, Repository};
use atta_colony::Process;
use atta_config::Config;
use atta_flow::model::{ReleaseId, RepoName};
use atta_wire::Presence;
use futures_util::future::BoxFuture;

pub struct ConsoleHost(pub Arc<Process>);

impl atta_console::Host for ConsoleHost {
    fn bus(&self) -> &Bus {
        &self.0.bus
    }

    fn client(&self, repo: &RepoName, requester: &str) -> RepoClient {
        self.0.client(repo, requester)
    }

    fn config(&self) -> &Config {
        &self.0.settings.config
    }

    fn repositories(&self) -> &[Repository] {
        &self.0.settings.repositories
    }

    fn index(&self) -> BoxFuture<'_, anyhow::Result<Arc<Index>>> {
        Box::pin(self.0.index())
    }

    fn release<'a>(&'a self, id: &'a ReleaseId) -> BoxFuture<'a, anyhow::Result<Arc<atta_config::Release>>> {
        Box::pin(self.0.release(id))
    }

    fn saved(&self) -> Saved<'_> {
        Saved::under(&self.0.bus, &self.0.settings.dir)
    }

    fn is_superseded(&self) -> bool {
        self.0.is_superseded()
    }

    fn workers(&self) -> Vec<Presence> {
        self.0.workers()
    }

    fn visited(&self) {
        if !self.0.is_superseded() {
            self.0.touch();
        }
    }
}
