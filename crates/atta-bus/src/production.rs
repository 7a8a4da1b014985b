//! What runs in production, and the fixes that are watched there.

use anyhow::Result;
use atta_field::deployments::record;
use atta_flow::model::RepoName;
use atta_wire::{Deployment, Deployments, Watches};

use crate::Bus;
use crate::state::read;

impl Bus {
    /// Returns them oldest first.
    pub async fn deployments(&self, repo: &RepoName) -> Result<Vec<Deployment>> {
        let known: Option<Deployments> = read(&self.0.state, &format!("deployments.{repo}")).await?.value;
        Ok(known.unwrap_or_default().deployments)
    }

    pub async fn record_deployments(&self, repo: &RepoName, new: &[Deployment]) -> Result<()> {
        if new.is_empty() {
            return Ok(());
        }
        self.update(&format!("deployments.{repo}"), |known| new.iter().for_each(|new| record(known, new))).await
    }

    pub async fn watches(&self, repo: &RepoName) -> Result<Watches> {
        Ok(read(&self.0.state, &format!("watches.{repo}")).await?.value.unwrap_or_default())
    }

    pub async fn update_watches(&self, repo: &RepoName, change: impl Fn(&mut Watches)) -> Result<()> {
        self.update(&format!("watches.{repo}"), change).await
    }
}
