//! Reads GitLab's pipelines, with their child pipelines, as one list of checks.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::error::Found;
use crate::forge::common::{self, some};
use crate::forge::model::{CiCheck, CiOrigin, CiState};
use crate::http::{Client, encode};

#[derive(Clone, Deserialize)]
pub struct Pipeline {
    id: u64,
    project_id: Option<u64>,
    sha: String,
    status: String,
    source: Option<String>,
    web_url: Option<String>,
}

/// A job, a job that triggers another pipeline, or an external status. Each has only some of the optional fields.
#[derive(Deserialize)]
struct Item {
    id: u64,
    name: String,
    status: String,
    pipeline_id: Option<u64>,
    downstream_pipeline: Option<Pipeline>,
    allow_failure: Option<bool>,
    failure_reason: Option<String>,
    description: Option<String>,
    web_url: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct Commit {
    parent_ids: Vec<String>,
}

/// `pipeline` is the status of the job's pipeline.
fn state(status: &str, reason: &str, pipeline: &str) -> CiState {
    match status {
        "success" => CiState::Passed,
        "skipped" => CiState::Skipped,
        "failed" if matches!(reason, "" | "script_failure" | "unknown_failure") => CiState::Failed,
        "failed" | "canceled" => CiState::Broken,
        "manual" => CiState::Blocked,
        // The jobs behind a manual one never start by themselves.
        "created" if pipeline == "manual" => CiState::Blocked,
        _ => CiState::Pending,
    }
}

/// Returns the state of something that is allowed to fail.
fn forgiven(state: CiState) -> CiState {
    match state {
        CiState::Failed | CiState::Broken | CiState::Blocked => CiState::Skipped,
        CiState::Pending | CiState::Passed | CiState::Skipped => state,
    }
}

fn is_clean(check: &CiCheck) -> bool {
    matches!(check.state, CiState::Passed | CiState::Skipped)
}

impl Item {
    fn check(self, is_job: bool, pipeline: &str) -> (u64, CiCheck) {
        let reason = self.failure_reason.unwrap_or_default();
        let state = state(&self.status, &reason, pipeline);
        let state = if self.allow_failure == Some(true) { forgiven(state) } else { state };
        let (word, origin) =
            if is_job { ("job", CiOrigin::Job { id: self.id, run: None }) } else { ("status", CiOrigin::Other) };
        let check = CiCheck {
            summary: some(self.description).unwrap_or(reason.replace('_', " ")),
            url: some(self.web_url).or(self.target_url).unwrap_or_default(),
            ..CiCheck::new(origin, format!("{word}:{}", self.id), self.name, state)
        };
        (self.id, check)
    }

    /// Names a check of the child pipeline that this job has triggered.
    fn adopt(&self, mut check: CiCheck) -> CiCheck {
        check.aliases.extend([check.name.clone(), self.name.clone()]);
        let name = format!("{} / {}", self.name, check.name);
        let state = if self.allow_failure == Some(true) { forgiven(check.state) } else { check.state };
        CiCheck { identity: name.clone(), name, state, ..check }
    }
}

pub struct Pipelines<'a> {
    pub http: &'a Client,
    /// The project's path in the API.
    pub project: &'a str,
}

impl Pipelines<'_> {
    async fn list<T: DeserializeOwned + Send>(&self, path: &str) -> Result<Vec<T>> {
        self.http.pages(&format!("{}{path}per_page=100", self.project), "").await
    }

    /// `of_request` is the newest pipeline of the commit's merge request.
    pub async fn checks(&self, commit: &str, of_request: Option<Pipeline>) -> Result<Vec<CiCheck>> {
        let mut pipelines: Vec<Pipeline> = self.list(&format!("/pipelines?sha={}&", encode(commit))).await?;
        pipelines.retain(|pipeline| pipeline.source.as_deref() != Some("external"));
        pipelines.sort_by_key(|pipeline| pipeline.id);
        let latest = match of_request {
            Some(pipeline) if self.tests_merge_of(&pipeline, commit).await? => Some(pipeline),
            _ => pipelines.pop(),
        };
        let mut checks = match &latest {
            Some(pipeline) => self.jobs(pipeline).await?,
            None => Vec::new(),
        };
        // The list of statuses also has the jobs, even those of earlier pipelines.
        let mut statuses: Vec<Item> = self.list(&format!("/repository/commits/{}/statuses?", encode(commit))).await?;
        statuses.retain(|status| {
            let superseded = pipelines.iter().any(|pipeline| Some(pipeline.id) == status.pipeline_id);
            !superseded && !checks.iter().any(|job| job.name == status.name || job.aliases.contains(&status.name))
        });
        checks.extend(common::latest(statuses.into_iter().map(|status| status.check(false, ""))));
        Ok(with_own_state(checks, latest.as_ref()))
    }

    /// A pipeline for merged results runs on a commit that is in no branch. Just after a push, it is still that of the
    /// former head.
    async fn tests_merge_of(&self, pipeline: &Pipeline, commit: &str) -> Result<bool> {
        if pipeline.sha == commit || pipeline.source.as_deref() != Some("merge_request_event") {
            return Ok(false);
        }
        let path = format!("{}/repository/commits/{}", self.project, encode(&pipeline.sha));
        let merge: Option<Commit> = self.http.get_as(&path).await.found()?;
        Ok(merge.is_some_and(|merge| matches!(&merge.parent_ids[..], [_, head] if head == commit)))
    }

    /// Returns the jobs of a pipeline and of its children. A pipeline in another project counts as its trigger does.
    async fn jobs(&self, pipeline: &Pipeline) -> Result<Vec<CiCheck>> {
        let jobs: Vec<Item> = self.list(&format!("/pipelines/{}/jobs?", pipeline.id)).await?;
        let mut checks = Vec::from_iter(jobs.into_iter().map(|job| job.check(true, &pipeline.status)));
        let mut triggers: Vec<Item> = self.list(&format!("/pipelines/{}/bridges?", pipeline.id)).await?;
        triggers.sort_by_key(|trigger| std::cmp::Reverse(trigger.id));
        let mut seen = std::collections::BTreeSet::new();
        for trigger in triggers.into_iter().filter(|trigger| seen.insert(trigger.name.clone())) {
            let child = trigger.downstream_pipeline.as_ref().filter(|child| child.project_id == pipeline.project_id);
            let of_child = match child {
                Some(child) => with_own_state(Box::pin(self.jobs(child)).await?, Some(child)),
                None => Vec::new(),
            };
            match of_child.is_empty() {
                true => checks.push(trigger.check(false, &pipeline.status)),
                false => checks.extend(of_child.into_iter().map(|check| (trigger.id, trigger.adopt(check)))),
            }
        }
        Ok(common::latest(checks))
    }
}

/// A pipeline can fail or wait although none of its jobs does, as with a bad CI file.
fn with_own_state(mut checks: Vec<CiCheck>, pipeline: Option<&Pipeline>) -> Vec<CiCheck> {
    if let Some(Pipeline { id, status, web_url, .. }) = pipeline.filter(|_| checks.iter().all(is_clean)) {
        let own = CiCheck::new(CiOrigin::Other, format!("pipeline:{id}"), "pipeline".into(), state(status, "", ""));
        checks.extend(Some(CiCheck { url: web_url.clone().unwrap_or_default(), ..own }).filter(|own| !is_clean(own)));
    }
    checks
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json::typed;

    #[test]
    fn a_job_that_may_fail_neither_fails_nor_blocks() {
        let state = |status, allowed| {
            let job: Item = typed(json!({ "id": 1, "name": "a", "status": status, "allow_failure": allowed })).unwrap();
            job.check(true, "").1.state
        };
        assert_eq!([state("failed", true), state("manual", true)], [CiState::Skipped; 2]);
        assert_eq!(
            [state("failed", false), state("manual", false), state("dozing", false)],
            [CiState::Failed, CiState::Blocked, CiState::Pending]
        );
    }
}
