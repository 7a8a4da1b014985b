//! The plans of evaluations. A plan is a blob, which a key of the shared state names.

use anyhow::Result;
use atta_flow::model::RepoName;
use atta_wire::{Evaluation, Message};

use crate::Bus;
use crate::state::read;

fn key(repo: &RepoName, id: &str) -> String {
    format!("evaluation.{repo}.{id}")
}

impl Bus {
    pub async fn set_evaluation(&self, repo: &RepoName, evaluation: &Evaluation) -> Result<()> {
        let blob = self.put_blob(&evaluation.encode_to_vec()).await?;
        self.update(&key(repo, &evaluation.id), |known: &mut String| known.clone_from(&blob)).await
    }

    /// `id` must be safe in a subject.
    pub async fn evaluation(&self, repo: &RepoName, id: &str) -> Result<Option<Evaluation>> {
        let Some(blob) = read::<String>(&self.0.state, &key(repo, id)).await?.value else { return Ok(None) };
        Ok(Some(Evaluation::decode(self.blob(&blob).await?.as_slice())?))
    }

    /// Returns a repository's evaluations, newest first.
    pub async fn evaluations(&self, repo: &RepoName) -> Result<Vec<Evaluation>> {
        let mut all = Vec::new();
        for key in self.keys(&key(repo, "*")).await? {
            all.extend(self.evaluation(repo, key.rsplit('.').next().unwrap_or_default()).await?);
        }
        all.sort_by_key(|evaluation| std::cmp::Reverse(evaluation.created_at));
        Ok(all)
    }
}
