//! The repositories that a colony knows. An edge makes one known by publishing its limits.

use std::collections::BTreeSet;

use anyhow::Result;
use atta_flow::model::RepoName;

use crate::keys::RepoKey;
use crate::streams::WORK_STREAM;
use crate::subjects::WORK;
use crate::{Bus, Schedule};

impl Bus {
    /// Returns the repositories that an edge has served, apart from those that a person has had forgotten.
    pub async fn repos(&self) -> Result<BTreeSet<RepoName>> {
        let any = RepoName::from("*");
        let name = |key: String| RepoName::from(key.rsplit('.').next().unwrap_or_default());
        let mut repos = BTreeSet::from_iter(self.keys(&RepoKey::Limits.of(&any)).await?.into_iter().map(name));
        for repo in self.keys(crate::TimeKey::key(&Schedule::forgotten(&any))).await?.into_iter().map(name) {
            if self.is_forgotten(&repo).await? {
                repos.remove(&repo);
            }
        }
        Ok(repos)
    }

    pub async fn is_forgotten(&self, repo: &RepoName) -> Result<bool> {
        Ok(self.time(&Schedule::forgotten(repo)).await? > 0)
    }

    /// The time 0 makes the repository known again.
    pub async fn set_forgotten(&self, repo: &RepoName, at: i64) -> Result<()> {
        self.move_time(&Schedule::forgotten(repo), |_| Some(at)).await.map(drop)
    }

    /// Removes a repository's orders from all queues.
    pub async fn drop_orders(&self, repo: &RepoName) -> Result<()> {
        self.purge(WORK_STREAM, format!("{WORK}.*.*.*.{repo}.>")).await
    }
}
