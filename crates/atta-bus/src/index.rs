//! The summary of every run, kept up from the ends of the logs. No log is replayed for it.

use std::collections::BTreeMap;

use anyhow::Result;
use atta_wire::Summary;

use crate::Bus;

#[derive(Default)]
pub struct Index {
    /// By repository and id.
    repos: BTreeMap<String, BTreeMap<String, Summary>>,
    /// By repository: its last record.
    moved: BTreeMap<String, u64>,
    cursor: u64,
}

impl Index {
    /// `repo` is always the same one, or always `*`.
    pub async fn refresh(&mut self, bus: &Bus, repo: &str) -> Result<()> {
        for head in bus.log_heads(repo, self.cursor).await? {
            self.cursor = self.cursor.max(head.sequence);
            if !head.summary.trial {
                self.moved.insert(head.key.repo.clone(), head.sequence);
                self.repos.entry(head.key.repo).or_default().insert(head.key.run, head.summary);
            }
        }
        Ok(())
    }

    /// Each repository that has runs, with a number that grows whenever one of them moves.
    pub fn repos(&self) -> &BTreeMap<String, u64> {
        &self.moved
    }

    pub fn get(&self, repo: &str, run: &str) -> Option<&Summary> {
        self.repos.get(repo)?.get(run)
    }

    /// With their ids, oldest first.
    pub fn of(&self, repo: &str) -> Vec<(&str, &Summary)> {
        let mut runs: Vec<_> = self.repos.get(repo).into_iter().flatten().map(|(id, run)| (id.as_str(), run)).collect();
        runs.sort_unstable_by_key(|(id, run)| (run.created_at, *id));
        runs
    }

    pub fn unordered(&self, repo: &str) -> impl Iterator<Item = &Summary> {
        self.repos.get(repo).into_iter().flat_map(BTreeMap::values)
    }

    pub fn all(&self) -> impl Iterator<Item = &Summary> {
        self.repos.values().flat_map(BTreeMap::values)
    }
}
