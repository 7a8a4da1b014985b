//! Infers what Gitea's API does not say: who may write, and which job a status is from.

use atta_text::english;

use super::{Gitea, wire};
use crate::error::Found;
use crate::forge::model::{CiCheck, CiOrigin};
use crate::http::{ALL, Method, Request, encode};
use crate::json::typed;
use crate::{Error, Result};

impl Gitea {
    pub(super) async fn teams(&self) -> Result<Vec<wire::Team>> {
        match self.http.pages(&format!("{}/teams", self.repo), "").await {
            // A repository that a person owns has no teams.
            Err(Error::Refused(_)) => Ok(Vec::new()),
            teams => teams,
        }
    }

    /// Only an admin may read another user's permission, but anyone may list the possible assignees. Those are the
    /// writers, and also the members of read-only teams.
    pub(super) async fn writes_by_inference(&self, login: &str) -> Result<bool> {
        let has = |users: &[wire::User]| users.iter().any(|user| user.login.eq_ignore_ascii_case(login));
        if !has(&self.http.pages(&format!("{}/assignees", self.repo), "").await?) {
            return Ok(false);
        }
        let teams = self.teams().await?;
        if teams.iter().all(wire::Team::may_write) {
            return Ok(true);
        }
        for team in teams.iter().filter(|team| team.may_write()) {
            let path = format!("/teams/{}/members?limit=50", team.id);
            if self.http.counted_pages(&path, "", ALL).await.granted()?.is_some_and(|members| has(&members)) {
                return Ok(true);
            }
        }
        Err(Error::Forbidden(english!("connector.gitea_needs_admin", login)))
    }

    /// Finds the job by the address of its page, because a status from Gitea Actions does not have the job's id.
    pub(super) async fn actions_log(&self, check: &CiCheck) -> Result<Option<String>> {
        let (Some(page), CiOrigin::StatusOf(commit)) = (check.url.find("/actions/runs/"), &check.origin) else {
            return Ok(None);
        };
        let actions = format!("{}/actions", self.repo);
        // Older servers do not have this route, and their error is not JSON.
        let runs = Request {
            plain: true,
            ..Request::new(Method::GET, &format!("{actions}/runs?head_sha={}", encode(commit)))
        };
        let runs: wire::WorkflowRuns = match self.http.send(&runs).await?.json() {
            Ok(reply) => typed(reply)?,
            Err(_) => return Ok(None),
        };
        for run in runs.workflow_runs {
            let jobs: Vec<wire::Job> =
                self.http.counted_pages(&format!("{actions}/runs/{}/jobs?limit=50", run.id), "jobs", ALL).await?;
            if let Some(job) = jobs.iter().find(|job| job.html_url.ends_with(&check.url[page..])) {
                return self.http.tail(&format!("{actions}/jobs/{}/logs", job.id)).await.map(Some);
            }
        }
        Ok(None)
    }
}
