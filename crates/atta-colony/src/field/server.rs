//! The field server. It answers questions about any repository's field. Each replica reads all deposits itself.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use atta_bus::Call;
use atta_client::errands::Errand;
use atta_field::Question;
use atta_flow::model::RepoName;
use atta_supervisor::activity::{self, idle, sleep};
use atta_supervisor::{Panic, Scope, catch_panic, on_own_thread};
use atta_text::{english, is_name};
use atta_wire::{Problem, query_result};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::repo_field::RepoField;
use crate::runtime::process::Process;
use crate::runtime::rounds::{RECHECK, Rounds};

const QUIET_A_ROUND: usize = 10;

pub(super) struct Server {
    worker: Arc<Process>,
    repos: Mutex<HashMap<RepoName, Arc<tokio::sync::Mutex<RepoField>>>>,
}

impl Server {
    pub fn new(worker: &Arc<Process>) -> Arc<Self> {
        Arc::new(Self { worker: worker.clone(), repos: Mutex::default() })
    }

    /// Starts an actor for each question.
    pub async fn serve(self: Arc<Self>, scope: Scope) -> Result<()> {
        let mut calls = self.worker.bus.field_queries().await?;
        loop {
            scope.spawn("answer", self.clone().respond(idle(calls.next()).await?)).await?;
        }
    }

    /// Reads new deposits, removes decayed ones and saves snapshots, so that no question has to wait for that.
    pub async fn keep_up(self: Arc<Self>) -> Result<()> {
        let mut rounds = Rounds::new(QUIET_A_ROUND);
        loop {
            for repo in &rounds.due(self.worker.bus.deposit_counts().await?, Instant::now()) {
                let _working = activity::working(repo);
                let mut field = self.field(repo).await;
                match catch_panic(field.keep_up()).await {
                    Ok(()) => rounds.found_quiet(repo),
                    Err(error) => {
                        self.reset_after_panic(&mut field, repo, &error);
                        tracing::warn!(repo = repo.as_str(), "cannot update the field: {error:#}");
                    }
                }
            }
            sleep(RECHECK).await;
        }
    }

    async fn field(&self, repo: &RepoName) -> OwnedMutexGuard<RepoField> {
        let new = || Arc::new(RepoField::new(self.worker.bus.clone(), repo).into());
        let field = self.repos.lock().entry(repo.to_owned()).or_insert_with(new).clone();
        // The actor that holds the lock is the one that can be stuck.
        idle(field.lock_owned()).await
    }

    /// A panic may have left the field half changed, so it is computed again.
    fn reset_after_panic(&self, field: &mut RepoField, repo: &RepoName, error: &anyhow::Error) {
        if error.is::<Panic>() {
            *field = RepoField::new(self.worker.bus.clone(), repo);
        }
    }

    async fn respond(self: Arc<Self>, call: Call) -> Result<()> {
        let answer = self.answer(&call).await.map(|json| Some(query_result::Kind::Field(json)));
        self.worker.touch();
        call.answer(&atta_bus::query_result(answer)).await
    }

    async fn errand(&self, repo: &RepoName, errand: Errand) -> Result<Vec<u8>> {
        let repository = self.worker.settings.repositories.iter().find(|repository| repository.name == *repo).cloned();
        let repository = repository.ok_or_else(|| Problem::new(english!("worker.field_lacks_repository", repo), ""))?;
        let client = self.worker.client(repo, "");
        activity::allow(atta_bus::QUERY_TIMEOUT);
        // A pass reads files and parses large answers, which may block.
        on_own_thread(async move { errand.run(client, &repository).await }).await?
    }

    async fn answer(&self, call: &Call) -> Result<Vec<u8>> {
        let (repo, query) = call.field_query()?;
        ensure!(is_name(repo), "`{repo}` names no repository");
        let repo = &RepoName::from(repo);
        if query.is_errand {
            return self.errand(repo, serde_json::from_slice(&query.question)?).await;
        }
        let question: Question = serde_json::from_slice(&query.question)?;
        let mut field = self.field(repo).await;
        let answer = catch_panic(field.answer(question, query.first)).await;
        answer.inspect_err(|error| self.reset_after_panic(&mut field, repo, error))
    }
}
