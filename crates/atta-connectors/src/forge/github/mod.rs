mod app;
mod graphql;
#[cfg(test)]
mod samples;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use tokio::sync::OnceCell;

use self::app::App;
use self::graphql::Graphql;
use super::common::{self, encode_path};
use super::{Forge, model::*};
use crate::error::Found;
use crate::http::{Client, Method, Request, Secret, encode};
use crate::json::Lenient;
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
            return Ok(format!("{}[bot]", app.installation().await?.need("app_slug")?));
        }
        match self.http.get("/user").await {
            // An installation's token, such as that of Actions, has no user.
            Err(Error::Forbidden(_)) => self.graphql.viewer().await,
            user => user?.need("login"),
        }
    }

    async fn pulls(&self, filter: &str) -> Result<Vec<Pull>> {
        self.http
            .pages(&format!("{}/pulls?{filter}&per_page=100", self.repo), "")
            .await?
            .iter()
            .map(wire::pull)
            .collect()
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

    async fn repository(&self) -> Result<Repository> {
        let repo = self.http.get(&self.repo).await?;
        // `permissions` are a user's, and all false for an installation.
        let can_push = match &self.app {
            Some(app) => Some(app.installation().await?["permissions"]["contents"] == "write"),
            None => repo["permissions"]["push"].as_bool().filter(|_| repo["permissions"]["pull"] == true),
        };
        Ok(Repository { default_branch: repo.need("default_branch")?, can_push })
    }

    async fn git_access(&self, refresh: bool) -> Result<GitAccess> {
        let mut password = self.token.reveal().await?;
        if refresh && self.token.discard(&password).await {
            password = self.token.reveal().await?;
        }
        Ok(GitAccess { url: self.clone_url.clone(), user: "x-access-token".into(), password })
    }

    async fn may_write(&self, login: &str) -> Result<bool> {
        if login.is_empty() {
            return Ok(false);
        }
        let reply =
            self.http.get(&format!("{}/collaborators/{}/permission", self.repo, encode(login))).await.found()?;
        Ok(reply.is_some_and(|reply| common::can_write(&reply["permission"])))
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.pulls("state=open").await
    }

    async fn recent_pulls(&self, most: usize) -> Result<Vec<Pull>> {
        self.http
            .first_pages(&format!("{}/pulls?state=all&sort=updated&direction=desc&per_page=100", self.repo), "", most)
            .await?
            .iter()
            .take(most)
            .map(wire::pull)
            .collect()
    }

    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>> {
        // Without the owner, the filter is ignored.
        let filter = format!("state=all&head={}", encode(&format!("{}:{branch}", self.owner)));
        Ok(common::best_pull(self.pulls(&filter).await?, branch))
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        wire::pull(&self.http.get(&format!("{}/pulls/{number}", self.repo)).await?)
    }

    async fn open_pull(&self, new: &NewPull) -> Result<Pull> {
        let (title, body) = (common::title(&new.title), wire::body(&new.body));
        let fields = json!({ "head": new.branch, "base": new.base, "title": title, "body": body, "draft": new.draft });
        match self.http.write(Method::POST, &format!("{}/pulls", self.repo), &fields).await {
            Err(Error::Refused(why)) if new.draft && has_no_drafts(&why) => {
                self.open_pull(&NewPull { draft: false, ..new.clone() }).await
            }
            Err(Error::Refused(why)) if why.contains("already exists") => {
                common::existing(self.find_pull(&new.branch).await?, why)
            }
            opened => wire::pull(&opened?),
        }
    }

    async fn edit_pull(&self, number: u64, title: &str, body: &str, draft: bool) -> Result<()> {
        let fields = json!({ "title": common::title(title), "body": wire::body(body) });
        let pull = self.http.write(Method::PATCH, &format!("{}/pulls/{number}", self.repo), &fields).await?;
        if (pull["draft"] == true) == draft || pull["state"] == "closed" {
            return Ok(());
        }
        match self.graphql.set_draft(&pull.need("node_id")?, draft).await {
            Err(Error::Refused(why)) if has_no_drafts(&why) => Ok(()),
            other => other,
        }
    }

    async fn issue(&self, number: u64) -> Result<Issue> {
        let issue = self.http.get(&format!("{}/issues/{number}", self.repo)).await?;
        common::issue(&issue, wire::user(&issue["user"]))
    }

    async fn comments(&self, on: Topic) -> Result<Vec<Comment>> {
        let path = format!("{}/issues/{}/comments?per_page=100", self.repo, on.number());
        self.http.pages(&path, "").await?.iter().map(wire::comment).collect()
    }

    async fn comment(&self, on: Topic, body: &str) -> Result<Comment> {
        let path = format!("{}/issues/{}/comments", self.repo, on.number());
        wire::comment(&self.http.write(Method::POST, &path, &json!({ "body": wire::body(body) })).await?)
    }

    async fn edit_comment(&self, _: Topic, id: &str, body: &str) -> Result<()> {
        let path = format!("{}/issues/comments/{}", self.repo, encode(id));
        self.http.write(Method::PATCH, &path, &json!({ "body": wire::body(body) })).await.map(drop)
    }

    async fn delete_comment(&self, _: Topic, id: &str) -> Result<()> {
        let path = format!("{}/issues/comments/{}", self.repo, encode(id));
        self.http.send(&Request::new(Method::DELETE, &path)).await.found().map(drop)
    }

    async fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        let path = format!("{}/pulls/{number}/reviews?per_page=100", self.repo);
        Ok(self.http.pages(&path, "").await?.iter().filter_map(wire::review).collect())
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

    async fn ci(&self, commit: &str) -> Result<Vec<CiCheck>> {
        let workflows = format!("{}/actions/runs?head_sha={}&per_page=100", self.repo, encode(commit));
        let workflows = self.http.pages(&workflows, "workflow_runs").await.granted()?.unwrap_or_default();
        let commit = format!("{}/commits/{}", self.repo, encode(commit));
        let runs = self.http.pages(&format!("{commit}/check-runs?per_page=100"), "check_runs").await?;
        // The combined state is not read: it is `pending` for ever where there are no statuses.
        let statuses = self.http.pages(&format!("{commit}/status?per_page=100"), "statuses").await?;
        let (runs, statuses) = (wire::check_runs(&runs, &workflows)?, common::latest(&statuses, wire::status)?);
        Ok([runs, statuses, wire::unstarted(&workflows)?].concat())
    }

    async fn ci_log(&self, check: &CiCheck) -> Result<String> {
        let Some(job) = check.id.strip_prefix("job:") else { return Ok(check.summary.clone()) };
        let log = self.http.tail(&format!("{}/actions/jobs/{}/logs", self.repo, encode(job))).await.granted()?;
        Ok(log.unwrap_or_else(|| check.summary.clone()))
    }

    async fn rerun(&self, check: &CiCheck) -> Result<bool> {
        let Some(job) = check.id.strip_prefix("job:") else { return Ok(false) };
        let path = format!("{}/actions/jobs/{}/rerun", self.repo, encode(job));
        Ok(self.http.write(Method::POST, &path, &json!({})).await.granted()?.is_some())
    }

    async fn branch_head(&self, branch: &str) -> Result<Option<String>> {
        let reply = self.http.get(&format!("{}/git/ref/heads/{}", self.repo, encode_path(branch))).await.found()?;
        reply.map(|reply| reply["object"].need("sha")).transpose()
    }
}
