pub mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{Forge, common, model::*};
use crate::error::Found;
use crate::http::{Client, Method, Request, encode};
use crate::json::Lenient;
use crate::{Error, Result, Throttle};

pub struct Gitlab {
    pub http: Arc<Client>,
    /// The project's path in the API.
    project: String,
    git: GitAccess,
    me: OnceCell<String>,
}

impl Gitlab {
    pub fn new(settings: &Settings, token: &str, throttle: Arc<dyn Throttle>) -> Result<Self> {
        let http = Client::new("GitLab", &settings.api(), throttle)?;
        Ok(Self {
            http: Arc::new(http.credential("private-token", "", Arc::new(token.to_owned()))),
            project: format!("/projects/{}", encode(&settings.repo)),
            git: GitAccess { url: settings.clone_url(), user: "oauth2".into(), password: token.trim().into() },
            me: OnceCell::new(),
        })
    }

    fn topic(&self, on: Topic) -> String {
        match on {
            Topic::Issue(number) => format!("{}/issues/{number}", self.project),
            Topic::Pull(number) => self.request(number),
        }
    }

    fn request(&self, number: u64) -> String {
        format!("{}/merge_requests/{number}", self.project)
    }

    async fn pulls(&self, filter: &str) -> Result<Vec<Pull>> {
        let path = format!("{}/merge_requests?{filter}&per_page=100", self.project);
        self.http.pages(&path, "").await?.iter().map(wire::pull).collect()
    }

    async fn notes(&self, on: Topic) -> Result<Vec<Value>> {
        self.http.pages(&format!("{}/notes?order_by=created_at&sort=asc&per_page=100", self.topic(on)), "").await
    }
}

#[async_trait]
impl Forge for Gitlab {
    async fn me(&self) -> Result<String> {
        self.me.get_or_try_init(|| async { self.http.get("/user").await?.need("username") }).await.cloned()
    }

    async fn repository(&self) -> Result<Repository> {
        let project = self.http.get(&self.project).await?;
        let levels = ["project_access", "group_access"].map(|by| project["permissions"][by]["access_level"].as_u64());
        let can_push = levels.into_iter().flatten().max().map(|level| level >= wire::DEVELOPER);
        Ok(Repository { default_branch: project.need("default_branch")?, can_push })
    }

    async fn git_access(&self, _: bool) -> Result<GitAccess> {
        Ok(self.git.clone())
    }

    async fn may_write(&self, login: &str) -> Result<bool> {
        if login.is_empty() {
            return Ok(false);
        }
        let users = self.http.get(&format!("/users?username={}", encode(login))).await?;
        let named = users.items().iter().find(|user| user["username"].text().eq_ignore_ascii_case(login));
        let Some(user) = named else { return Ok(false) };
        let member = self.http.get(&format!("{}/members/all/{}", self.project, user.number("id")?)).await.found()?;
        Ok(member.is_some_and(|member| {
            member["access_level"].as_u64() >= Some(wire::DEVELOPER) && member["state"] == "active"
        }))
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.pulls("state=opened").await
    }

    async fn recent_pulls(&self, most: usize) -> Result<Vec<Pull>> {
        self.http
            .first_pages(
                &format!("{}/merge_requests?state=all&order_by=updated_at&sort=desc&per_page=100", self.project),
                "",
                most,
            )
            .await?
            .iter()
            .take(most)
            .map(wire::pull)
            .collect()
    }

    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>> {
        Ok(common::best_pull(self.pulls(&format!("state=all&source_branch={}", encode(branch))).await?, branch))
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        wire::pull(&self.http.get(&self.request(number)).await?)
    }

    async fn open_pull(&self, new: &NewPull) -> Result<Pull> {
        let (title, body) = (wire::title(&new.title, new.draft), wire::body(&new.body));
        let fields =
            json!({ "source_branch": new.branch, "target_branch": new.base, "title": title, "description": body });
        match self.http.write(Method::POST, &format!("{}/merge_requests", self.project), &fields).await {
            Err(Error::Refused(why)) if why.contains("already exists") => {
                common::existing(self.find_pull(&new.branch).await?, why)
            }
            opened => wire::pull(&opened?),
        }
    }

    async fn edit_pull(&self, number: u64, title: &str, body: &str, draft: bool) -> Result<()> {
        let fields = json!({ "title": wire::title(title, draft), "description": wire::body(body) });
        self.http.write(Method::PUT, &self.request(number), &fields).await.map(drop)
    }

    async fn issue(&self, number: u64) -> Result<Issue> {
        wire::issue(&self.http.get(&self.topic(Topic::Issue(number))).await?)
    }

    async fn comments(&self, on: Topic) -> Result<Vec<Comment>> {
        self.notes(on).await?.iter().filter(|note| wire::is_conversation(note)).map(wire::comment).collect()
    }

    async fn comment(&self, on: Topic, body: &str) -> Result<Comment> {
        let path = format!("{}/notes", self.topic(on));
        wire::comment(&self.http.write(Method::POST, &path, &json!({ "body": wire::body(body) })).await?)
    }

    async fn edit_comment(&self, on: Topic, id: &str, body: &str) -> Result<()> {
        let path = format!("{}/notes/{}", self.topic(on), encode(id));
        self.http.write(Method::PUT, &path, &json!({ "body": wire::body(body) })).await.map(drop)
    }

    async fn delete_comment(&self, on: Topic, id: &str) -> Result<()> {
        let path = format!("{}/notes/{}", self.topic(on), encode(id));
        self.http.send(&Request::new(Method::DELETE, &path)).await.found().map(drop)
    }

    async fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        let notes = self.notes(Topic::Pull(number)).await?;
        Ok(wire::reviews(&notes, &self.http.get(&format!("{}/approvals", self.request(number))).await?))
    }

    async fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        let discussions = self.http.pages(&format!("{}/discussions?per_page=100", self.request(number)), "").await?;
        discussions.iter().filter_map(|discussion| wire::thread(discussion).transpose()).collect()
    }

    async fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        let path = format!("{}/discussions/{}/notes", self.request(number), encode(&thread.id));
        self.http.write(Method::POST, &path, &json!({ "body": wire::body(body) })).await.map(drop)
    }

    async fn resolve(&self, number: u64, thread: &Thread) -> Result<bool> {
        let path = format!("{}/discussions/{}", self.request(number), encode(&thread.id));
        self.http.write(Method::PUT, &path, &json!({ "resolved": true })).await.map(|_| true)
    }

    async fn ci(&self, commit: &str) -> Result<Vec<CiCheck>> {
        let (project, commit) = (&self.project, encode(commit));
        let pipelines = self.http.pages(&format!("{project}/pipelines?sha={commit}&per_page=100"), "").await?;
        let own = || pipelines.iter().filter(|pipeline| pipeline["source"] != "external");
        let latest = own().max_by_key(|pipeline| pipeline["id"].as_u64());
        let jobs = match latest {
            Some(pipeline) => {
                self.http
                    .pages(&format!("{project}/pipelines/{}/jobs?per_page=100", pipeline.number("id")?), "")
                    .await?
            }
            None => Vec::new(),
        };
        // This list has the jobs too, also those of earlier pipelines.
        let mut statuses =
            self.http.pages(&format!("{project}/repository/commits/{commit}/statuses?per_page=100"), "").await?;
        statuses.retain(|status| {
            let superseded = own().any(|pipeline| Some(pipeline) != latest && pipeline["id"] == status["pipeline_id"]);
            !superseded && !jobs.iter().any(|job| job["name"] == status["name"])
        });
        let mut checks = common::latest(&jobs, |job| wire::check("job", job))?;
        checks.extend(common::latest(&statuses, |status| wire::check("status", status))?);
        // A pipeline can fail or wait with no job to show for it: a fault in its file, or a child pipeline.
        let clean = |check: &CiCheck| matches!(check.state, CiState::Passed | CiState::Skipped);
        if let Some(pipeline) = latest.filter(|_| checks.iter().all(clean)) {
            checks.extend(Some(wire::check("pipeline", pipeline)?).filter(|check| !clean(check)));
        }
        Ok(checks)
    }

    async fn ci_log(&self, check: &CiCheck) -> Result<String> {
        let Some(job) = check.id.strip_prefix("job:") else { return Ok(check.summary.clone()) };
        let log = self.http.tail(&format!("{}/jobs/{}/trace", self.project, encode(job))).await.granted()?;
        Ok(log.filter(|log| !log.is_empty()).unwrap_or_else(|| check.summary.clone()))
    }

    async fn rerun(&self, check: &CiCheck) -> Result<bool> {
        let Some(job) = check.id.strip_prefix("job:") else { return Ok(false) };
        let path = format!("{}/jobs/{}/retry", self.project, encode(job));
        Ok(self.http.write(Method::POST, &path, &json!({})).await.granted()?.is_some())
    }

    async fn branch_head(&self, branch: &str) -> Result<Option<String>> {
        let reply = self.http.get(&format!("{}/repository/branches/{}", self.project, encode(branch))).await.found()?;
        reply.map(|reply| reply["commit"].need("id")).transpose()
    }
}
