//! What Gitea does not say outright: who may write, whether there is a conflict, and which job a status is from.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{ALL, Gitea, wire};
use crate::error::Found;
use crate::forge::{CiCheck, Pull, PullState};
use crate::http::{Method, Request, encode};
use crate::json::Lenient;
use crate::{Error, Result};

/// Longer than Gitea takes to try a merge, unless its queue is long.
const SETTLED: Duration = Duration::from_secs(5);

/// Since when each pull request has been "not mergeable" for the same two commits.
#[derive(Default)]
pub struct Doubts(Mutex<HashMap<u64, (String, Instant)>>);

impl Doubts {
    /// A check in progress and a conflict look the same, but only the conflict lasts.
    pub fn settle(&self, pull: &Pull, base_commit: &str) -> Option<bool> {
        let mut doubts = self.0.lock().unwrap();
        let earlier = doubts.remove(&pull.number);
        if pull.mergeable.is_some() || pull.draft || pull.state != PullState::Open {
            return pull.mergeable;
        }
        let commits = format!("{} {base_commit}", pull.head);
        let since = earlier.filter(|(seen, _)| *seen == commits).map_or_else(Instant::now, |(_, since)| since);
        doubts.insert(pull.number, (commits, since));
        (since.elapsed() >= SETTLED).then_some(false)
    }
}

impl Gitea {
    /// Only an admin may ask for another's permission, but anyone may ask who can be assigned. Those are the
    /// writers, and also the members of teams that only read.
    pub(super) async fn writes_by_inference(&self, login: &str) -> Result<bool> {
        let has = |users: &[Value]| users.iter().any(|user| user["login"].text().eq_ignore_ascii_case(login));
        if !has(&self.http.pages(&format!("{}/assignees", self.repo), "").await?) {
            return Ok(false);
        }
        let teams = match self.http.pages(&format!("{}/teams", self.repo), "").await {
            // A person's repository has none.
            Err(Error::Refused(_)) => Vec::new(),
            teams => teams?,
        };
        if teams.iter().all(wire::team_writes) {
            return Ok(true);
        }
        for team in teams.iter().filter(|team| wire::team_writes(team)) {
            let path = format!("/teams/{}/members?limit=50", team.number("id")?);
            if self.http.counted_pages(&path, "", ALL).await.granted()?.is_some_and(|members| has(&members)) {
                return Ok(true);
            }
        }
        Err(Error::Forbidden(format!(
            "a team has read-only access to the repository, so only an admin of it can tell whether {login} may write"
        )))
    }

    /// A status from Gitea Actions has the address of its job's page, but not the job's id.
    pub(super) async fn actions_log(&self, check: &CiCheck) -> Result<Option<String>> {
        let (Some(page), Some((commit, _))) = (check.url.find("/actions/runs/"), check.id.rsplit_once(':')) else {
            return Ok(None);
        };
        let actions = format!("{}/actions", self.repo);
        // Older servers lack the route, and do not say so in JSON.
        let runs = Request {
            plain: true,
            ..Request::new(Method::GET, &format!("{actions}/runs?head_sha={}", encode(commit)))
        };
        for run in self.http.send(&runs).await?.json().unwrap_or_default()["workflow_runs"].items() {
            let jobs = self
                .http
                .counted_pages(&format!("{actions}/runs/{}/jobs?limit=50", run.number("id")?), "jobs", ALL)
                .await?;
            if let Some(job) = jobs.iter().find(|job| job["html_url"].text().ends_with(&check.url[page..])) {
                return self.http.tail(&format!("{actions}/jobs/{}/logs", job.number("id")?)).await.map(Some);
            }
        }
        Ok(None)
    }
}
