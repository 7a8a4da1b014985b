//! Answers questions about any repository's field. Each replica folds the whole stream for itself.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use atta_bus::Call;
use atta_field::Question;
use atta_text::is_name;
use atta_wire::{Problem, Problems, QueryResult, query_result};
use tokio::sync::OwnedMutexGuard;
use tokio::time::sleep;

use super::repo_field::RepoField;
use crate::runtime::lock::lock;
use crate::runtime::process::Process;
use crate::runtime::supervisor::Scope;

const TEND_EVERY: Duration = Duration::from_secs(5);

struct Keeper {
    worker: Arc<Process>,
    repos: Mutex<HashMap<String, Arc<tokio::sync::Mutex<RepoField>>>>,
}

pub(super) async fn run(worker: Arc<Process>, scope: Scope) -> Result<()> {
    let mut calls = worker.bus.field_queries().await?;
    let keeper = Arc::new(Keeper { worker, repos: Mutex::default() });
    let answer = async {
        loop {
            scope.spawn("answer", keeper.clone().respond(calls.next().await?)).await?;
        }
    };
    let tend = async {
        loop {
            if let Err(error) = keeper.tend().await {
                tracing::warn!("cannot tend the field: {error:#}");
            }
            sleep(TEND_EVERY).await;
        }
    };
    tokio::select! {
        ended = answer => ended,
        ended = tend => ended,
    }
}

impl Keeper {
    async fn kept(&self, repo: &str) -> OwnedMutexGuard<RepoField> {
        let new = || Arc::new(RepoField::new(self.worker.bus.clone(), repo).into());
        let kept = lock(&self.repos).entry(repo.to_owned()).or_insert_with(new).clone();
        kept.lock_owned().await
    }

    async fn tend(&self) -> Result<()> {
        for repo in self.worker.bus.repos_with_deposits().await?.iter().filter(|repo| is_name(repo)) {
            let _working = self.worker.working(repo);
            if let Err(error) = self.kept(repo).await.tend().await {
                tracing::warn!(repo, "cannot tend the field: {error:#}");
            }
        }
        Ok(())
    }

    async fn respond(self: Arc<Self>, call: Call) -> Result<()> {
        let mut result = QueryResult::default();
        match self.answer(&call).await {
            Ok(json) => result.kind = Some(query_result::Kind::Field(json)),
            Err(error) => match (error.downcast_ref::<Problem>(), error.downcast_ref::<Problems>()) {
                (Some(problem), _) => result.problems.push(problem.clone()),
                (_, Some(problems)) => result.problems.clone_from(&problems.0),
                _ => result.error = format!("{error:#}"),
            },
        }
        self.worker.touch();
        call.answer(&result).await
    }

    async fn answer(&self, call: &Call) -> Result<Vec<u8>> {
        let (repo, query) = call.field_query()?;
        ensure!(is_name(repo), "`{repo}` names no repository");
        let question: Question = serde_json::from_slice(&query.question)?;
        self.kept(repo).await.answer(question, query.first).await
    }
}
