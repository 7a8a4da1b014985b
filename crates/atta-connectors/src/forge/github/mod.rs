//! GitHub, also as an Enterprise Server.

mod app;
mod ci;
mod graphql;
mod rules;
#[cfg(test)]
mod samples;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use atta_config::ForgeKind;
use atta_text::english;
use serde_json::json;
use tokio::sync::OnceCell;

use self::app::App;
use self::graphql::Graphql;
use super::common::{self, Identified, Permission, WireRepository, convert, encode_path};
use super::{Credential, Forge, Settings, model::*};
use crate::error::Found;
use crate::http::{Client, Method, Request, Secret, encode};
use crate::{Error, Result, Throttle};

pub struct Github {
    pub http: Arc<Client>,
    graphql: Graphql,
    token: Arc<dyn Secret>,
    app: Option<Arc<App>>,
    owner: String,
    name: String,
    /// The repository's path in the API.
    repo: String,
    clone_url: String,
    me: OnceCell<String>,
}

impl Github {
    pub fn new(settings: &Settings, throttle: Arc<dyn Throttle>) -> Result<Self> {
        let api = settings.api();
        let client = |url: &str| {
            let client = Client::new("GitHub", url, throttle.clone())?;
            Ok(client.header("accept", "application/vnd.github+json").header("x-github-api-version", "2022-11-28"))
        };
        let (token, app): (Arc<dyn Secret>, _) = match &settings.credential {
            Credential::Token(token) => (Arc::new(token.clone()), None),
            Credential::App { id, private_key_pem } => {
                let app = Arc::new(App::new(client(&api)?, &settings.repo, id, private_key_pem)?);
                (app.clone(), Some(app))
            }
        };
        let signed = |url: &str| Ok(client(url)?.credential("authorization", "Bearer ", token.clone()));
        let (owner, name) = settings.repo.split_once('/').unwrap_or_default();
        Ok(Self {
            http: Arc::new(signed(&api)?),
            graphql: Graphql(signed(&format!("{}/graphql", api.strip_suffix("/v3").unwrap_or(&api)))?),
            token,
            app,
            owner: owner.into(),
            name: name.into(),
            repo: format!("/repos/{}", encode_path(&settings.repo)),
            clone_url: settings.clone_url(),
            me: OnceCell::new(),
        })
    }

    async fn login(&self) -> Result<String> {
        if let Some(app) = &self.app {
            return Ok(format!("{}[bot]", app.installation().await?.app_slug));
        }
        match self.http.get_as::<wire::User>("/user").await {
            // An installation's token, such as that of Actions, has no user.
            Err(Error::Forbidden(_)) => self.graphql.viewer().await,
            user => Ok(user?.login),
        }
    }

    async fn pulls(&self, filter: &str) -> Result<Vec<Pull>> {
        let path = format!("{}/pulls?{filter}&per_page=100", self.repo);
        Ok(convert(self.http.pages::<wire::Pull>(&path, "").await?))
    }

    async fn jobs(&self, workflows: Vec<&ci::WorkflowRun>) -> Result<Vec<ci::CheckRun>> {
        let mut runs = Vec::new();
        for workflow in workflows {
            let path = format!("{}/actions/runs/{}/jobs?per_page=100", self.repo, workflow.id);
            let jobs: Vec<ci::Job> = self.http.pages(&path, "jobs").await?;
            runs.extend(jobs.into_iter().map(|job| job.check_run(workflow)));
        }
        Ok(runs)
    }
}

fn has_no_drafts(refusal: &str) -> bool {
    refusal.to_lowercase().contains("draft pull requests are not supported")
}

#[async_trait]
impl Forge for Github {
    async fn me(&self) -> Result<String> {
        self.me.get_or_try_init(|| self.login()).await.cloned()
    }

    async fn author(&self) -> Result<(String, String)> {
        let login = self.me().await?;
        let address = self.no_reply_address(&login).await?;
        Ok((login, address))
    }

    async fn no_reply_address(&self, login: &str) -> Result<String> {
        let account: Option<Identified> = self.http.get_as(&format!("/users/{}", encode(login))).await.granted()?;
        let id = account.map(|account| format!("{}+", account.id)).unwrap_or_default();
        Ok(format!("{id}{login}@users.noreply.{}", common::host_of(&self.clone_url)))
    }

    async fn repository(&self) -> Result<Repository> {
        let repo: WireRepository = self.http.get_as(&self.repo).await?;
        // A repository's `permissions` describe a user. They are all false for a GitHub App.
        let can_push = match &self.app {
            Some(app) => Some(app.installation().await?.permissions.contents.is_some_and(|access| access == "write")),
            None => repo.permissions.filter(|rights| rights.pull).map(|rights| rights.push),
        };
        Ok(Repository { default_branch: repo.default_branch, can_push })
    }

    async fn git_access(&self, refresh: bool) -> Result<GitAccess> {
        let mut password = self.token.reveal().await?;
        if refresh && self.token.discard(&password).await {
            password = self.token.reveal().await?;
        }
        Ok(GitAccess { url: self.clone_url.clone(), user: "x-access-token".into(), password })
    }

    async fn missing_permissions(&self, branch: &str) -> Result<Vec<String>> {
        common::try_pull(&self.http, ForgeKind::Github, &format!("{}/pulls", self.repo), ["head", "base"], branch).await
    }

    /// No workflow run has the id 0, so nothing is started.
    async fn missing_extra_permission(&self) -> Result<Option<String>> {
        let path = format!("{}/actions/runs/0/rerun-failed-jobs", self.repo);
        let cause = self.http.forbids(Method::POST, &path, &json!({})).await?;
        Ok(cause.map(|cause| english!("connector.may_not_rerun", cause)))
    }

    async fn branch_rules(&self, branch: &str) -> Result<Option<BranchRules>> {
        self.rules(branch).await
    }

    async fn may_write(&self, login: &str) -> Result<bool> {
        if login.is_empty() {
            return Ok(false);
        }
        let reply: Option<Permission> =
            self.http.get_as(&format!("{}/collaborators/{}/permission", self.repo, encode(login))).await.found()?;
        Ok(reply.is_some_and(|reply| common::can_write(&reply.permission)))
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.pulls("state=open").await
    }

    async fn recent_pulls(&self, most: usize) -> Result<Vec<Pull>> {
        let path = format!("{}/pulls?state=all&sort=updated&direction=desc&per_page=100", self.repo);
        Ok(convert(self.http.first_pages::<wire::Pull>(&path, "", most).await?.into_iter().take(most)))
    }

    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>> {
        // GitHub ignores this filter unless it names the owner.
        let filter = format!("state=all&head={}", encode(&format!("{}:{branch}", self.owner)));
        Ok(common::best_pull(self.pulls(&filter).await?, branch))
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        Ok(self.http.get_as::<wire::Pull>(&format!("{}/pulls/{number}", self.repo)).await?.into())
    }

    async fn open_pull(&self, new: &NewPull) -> Result<Pull> {
        let (title, body) = (common::title(&new.title), wire::body(&new.body));
        let fields = json!({ "head": new.branch, "base": new.base, "title": title, "body": body, "draft": new.draft });
        match self.http.write_as::<wire::Pull>(Method::POST, &format!("{}/pulls", self.repo), &fields).await {
            Err(Error::Refused(why)) if new.draft && has_no_drafts(&why) => {
                self.open_pull(&NewPull { draft: false, ..new.clone() }).await
            }
            Err(Error::Refused(why)) if why.contains("already exists") => {
                common::existing(self.find_pull(&new.branch).await?, why)
            }
            opened => Ok(opened?.into()),
        }
    }

    async fn edit_pull(&self, number: u64, title: &str, body: &str, draft: bool) -> Result<()> {
        let fields = json!({ "title": common::title(title), "body": wire::body(body) });
        let pull: wire::Pull =
            self.http.write_as(Method::PATCH, &format!("{}/pulls/{number}", self.repo), &fields).await?;
        if (pull.draft == Some(true)) == draft || pull.state == "closed" {
            return Ok(());
        }
        match self.graphql.set_draft(&pull.node_id, draft).await {
            Err(Error::Refused(why)) if has_no_drafts(&why) => Ok(()),
            other => other,
        }
    }

    async fn comments(&self, on: Topic) -> Result<Vec<Comment>> {
        let path = format!("{}/issues/{}/comments?per_page=100", self.repo, on.number());
        Ok(convert(self.http.pages::<wire::Comment>(&path, "").await?))
    }

    async fn comment(&self, on: Topic, body: &str) -> Result<Comment> {
        let path = format!("{}/issues/{}/comments", self.repo, on.number());
        Ok(self.http.write_as::<wire::Comment>(Method::POST, &path, &json!({ "body": wire::body(body) })).await?.into())
    }

    async fn edit_comment(&self, _: Topic, id: &str, body: &str) -> Result<()> {
        let path = format!("{}/issues/comments/{}", self.repo, encode(id));
        self.http.write(Method::PATCH, &path, &json!({ "body": wire::body(body) })).await.map(drop)
    }

    async fn add_picture(&self, _: Topic, name: &str, bytes: &[u8]) -> Result<Option<String>> {
        let page = self.clone_url.strip_suffix(".git").unwrap_or(&self.clone_url);
        super::pictures::on_github(&self.http, &self.repo, page, name, bytes).await.granted()
    }

    async fn delete_comment(&self, _: Topic, id: &str) -> Result<()> {
        let path = format!("{}/issues/comments/{}", self.repo, encode(id));
        self.http.send(&Request::new(Method::DELETE, &path)).await.found().map(drop)
    }

    async fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        let path = format!("{}/pulls/{number}/reviews?per_page=100", self.repo);
        Ok(self.http.pages(&path, "").await?.into_iter().filter_map(wire::Review::standing).collect())
    }

    async fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        self.graphql.threads(&self.owner, &self.name, number).await
    }

    async fn reply(&self, _: u64, thread: &Thread, body: &str) -> Result<()> {
        self.graphql.reply(&thread.id, wire::body(body)).await
    }

    async fn resolve(&self, _: u64, thread: &Thread) -> Result<bool> {
        self.graphql.resolve(&thread.id).await.map(|()| true)
    }

    async fn ci(&self, commit: &str, _: Option<u64>) -> Result<Vec<CiCheck>> {
        let workflows = format!("{}/actions/runs?head_sha={}&per_page=100", self.repo, encode(commit));
        let workflows = self.http.pages(&workflows, "workflow_runs").await.granted()?;
        let commit = format!("{}/commits/{}", self.repo, encode(commit));
        let runs = self.http.pages(&format!("{commit}/check-runs?per_page=100"), "check_runs").await;
        let runs = match (runs, &workflows) {
            // A fine-grained token has no permission for check runs.
            (Err(Error::Forbidden(_)), Some(workflows)) => self.jobs(workflows.iter().collect()).await?,
            (runs, workflows) => {
                let mut runs = runs?;
                let unclear = workflows.iter().flatten().filter(|workflow| workflow.needs_jobs(&runs)).collect();
                runs.extend(self.jobs(unclear).await?);
                runs
            }
        };
        // The combined state is ignored, because it stays `pending` forever if there are no statuses.
        let statuses = self.http.pages(&format!("{commit}/status?per_page=100"), "statuses").await?;
        Ok([ci::checks(runs, workflows.unwrap_or_default()), ci::statuses(statuses)].concat())
    }

    async fn ci_log(&self, check: &CiCheck) -> Result<String> {
        let CiOrigin::Job { id, .. } = check.origin else { return Ok(check.summary.clone()) };
        let log = self.http.tail(&format!("{}/actions/jobs/{id}/logs", self.repo)).await.granted()?;
        Ok(log.unwrap_or_else(|| check.summary.clone()))
    }

    /// The rerun of one job would keep the other jobs of its workflow run from being rerun.
    async fn rerun(&self, check: &CiCheck) -> Result<bool> {
        let CiOrigin::Job { run: Some(run), .. } = check.origin else { return Ok(false) };
        let path = format!("{}/actions/runs/{run}/rerun-failed-jobs", self.repo);
        match self.http.write(Method::POST, &path, &json!({})).await {
            Err(Error::Forbidden(why)) if why.contains("already running") => Err(Error::Down(why)),
            started => Ok(started.granted()?.is_some()),
        }
    }

    async fn branch_head(&self, branch: &str) -> Result<Option<String>> {
        let path = format!("{}/git/ref/heads/{}", self.repo, encode_path(branch));
        Ok(self.http.get_as::<wire::GitRef>(&path).await.found()?.map(|branch| branch.object.sha))
    }
}
