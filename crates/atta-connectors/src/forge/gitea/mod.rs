mod indirect;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use self::indirect::Doubts;
use super::common::{self, encode_path};
use super::{Forge, model::*};
use crate::error::Found;
use crate::http::{Client, Method, Request, encode};
use crate::json::Lenient;
use crate::{Error, Result, Throttle};

const ALL: usize = usize::MAX;

pub struct Gitea {
    pub http: Arc<Client>,
    /// The repository's path in the API.
    repo: String,
    git: GitAccess,
    me: OnceCell<String>,
    doubts: Doubts,
}

impl Gitea {
    pub fn new(settings: &Settings, token: &str, throttle: Arc<dyn Throttle>) -> Result<Self> {
        let http = Client::new("Gitea", &settings.api(), throttle)?;
        Ok(Self {
            http: Arc::new(http.credential("authorization", "token ", Arc::new(token.to_owned()))),
            repo: format!("/repos/{}", encode_path(&settings.repo)),
            // With a token as the password, any name will do.
            git: GitAccess { url: settings.clone_url(), user: "oauth2".into(), password: token.trim().into() },
            me: OnceCell::new(),
            doubts: Doubts::default(),
        })
    }

    async fn pulls(&self, filter: &str, enough: usize) -> Result<Vec<Pull>> {
        let pulls = self.http.counted_pages(&format!("{}/pulls?{filter}&limit=50", self.repo), "", enough).await?;
        // One that Gitea cannot load is listed as null.
        pulls.iter().filter(|pull| !pull.is_null()).map(wire::pull).collect()
    }

    /// Gitea refuses a duplicate only once the first is stored, so two at once both get in. Both keep the oldest.
    async fn close_twins(&self, opened: Pull) -> Result<Pull> {
        // The list of pull requests is slow. Closed ones are listed too, so that the pages hold still as twins close.
        let path = format!("{}/issues?type=pulls&state=all&limit=50", self.repo);
        let mut alike = Vec::new();
        let newest = self.http.counted_pages(&path, "", 50).await?;
        let begins_alike = |one: &&Value| one["body"].text().lines().next() == opened.body.lines().next();
        for listed in newest.iter().filter(|one| one["state"] == "open").filter(begins_alike) {
            match listed["number"].as_u64().unwrap_or_default() {
                number if number == opened.number => alike.push(opened.clone()),
                number => alike.push(self.pull(number).await?),
            }
        }
        alike.retain(|pull| {
            !pull.fork
                && (&pull.branch, &pull.base, &pull.author.login)
                    == (&opened.branch, &opened.base, &opened.author.login)
        });
        alike.sort_by_key(|pull| std::cmp::Reverse(pull.number));
        alike.dedup_by_key(|pull| pull.number);
        let oldest = alike.pop();
        for twin in alike {
            let path = format!("{}/issues/{}", self.repo, twin.number);
            if let Err(error) = self.http.write(Method::PATCH, &path, &json!({ "state": "closed" })).await
                // It is an error if the other has closed it first.
                && self.pull(twin.number).await?.state == PullState::Open
            {
                return Err(error);
            }
        }
        Ok(oldest.unwrap_or(opened))
    }

    async fn all_reviews(&self, number: u64) -> Result<Vec<Value>> {
        self.http.counted_pages(&format!("{}/pulls/{number}/reviews?limit=50", self.repo), "", ALL).await
    }
}

#[async_trait]
impl Forge for Gitea {
    async fn me(&self) -> Result<String> {
        self.me.get_or_try_init(|| async { self.http.get("/user").await?.need("login") }).await.cloned()
    }

    async fn repository(&self) -> Result<Repository> {
        let repo = self.http.get(&self.repo).await?;
        Ok(Repository { default_branch: repo.need("default_branch")?, can_push: repo["permissions"]["push"].as_bool() })
    }

    async fn git_access(&self, _: bool) -> Result<GitAccess> {
        Ok(self.git.clone())
    }

    async fn may_write(&self, login: &str) -> Result<bool> {
        if login.is_empty() {
            return Ok(false);
        }
        match self.http.get(&format!("{}/collaborators/{}/permission", self.repo, encode(login))).await.found() {
            Err(Error::Forbidden(_)) => self.writes_by_inference(login).await,
            reply => Ok(reply?.is_some_and(|reply| common::can_write(&reply["permission"]))),
        }
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.pulls("state=open", ALL).await
    }

    async fn recent_pulls(&self, most: usize) -> Result<Vec<Pull>> {
        Ok(self.pulls("state=all&sort=recentupdate", most).await?.into_iter().take(most).collect())
    }

    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>> {
        // The list has no filter by branch and is slow, so an old one is found only by its branch and its base.
        for (filter, enough) in [("state=open", ALL), ("state=closed&sort=recentupdate", 200)] {
            if let Some(pull) = common::best_pull(self.pulls(filter, enough).await?, branch) {
                return Ok(Some(pull));
            }
        }
        let base = self.repository().await?.default_branch;
        let old =
            self.http.get(&format!("{}/pulls/{}/{}", self.repo, encode(&base), encode_path(branch))).await.found()?;
        Ok(common::best_pull(old.as_ref().map(wire::pull).transpose()?, branch))
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        let path = format!("{}/pulls/{number}", self.repo);
        let mut value = self.http.get(&path).await?;
        // An answer that is made during a merge can say "closed" without "merged", which would cancel the run.
        if wire::pull(&value)?.state == PullState::Closed {
            value = self.http.get(&path).await?;
        }
        let pull = wire::pull(&value)?;
        Ok(Pull { mergeable: self.doubts.settle(&pull, value["base"]["sha"].text()), ..pull })
    }

    async fn open_pull(&self, new: &NewPull) -> Result<Pull> {
        let (title, body) = (wire::title(&new.title, new.draft), wire::body(&new.body));
        let fields = json!({ "head": new.branch, "base": new.base, "title": title, "body": body });
        match self.http.write(Method::POST, &format!("{}/pulls", self.repo), &fields).await {
            Err(Error::Refused(why)) if why.contains("already exists") => {
                common::existing(self.find_pull(&new.branch).await?, why)
            }
            opened => self.close_twins(wire::pull(&opened?)?).await,
        }
    }

    async fn edit_pull(&self, number: u64, title: &str, body: &str, draft: bool) -> Result<()> {
        let fields = json!({ "title": wire::title(title, draft), "body": wire::body(body) });
        self.http.write(Method::PATCH, &format!("{}/pulls/{number}", self.repo), &fields).await.map(drop)
    }

    async fn issue(&self, number: u64) -> Result<Issue> {
        let issue = self.http.get(&format!("{}/issues/{number}", self.repo)).await?;
        common::issue(&issue, wire::user(&issue["user"]))
    }

    async fn comments(&self, on: Topic) -> Result<Vec<Comment>> {
        self.http
            .pages(&format!("{}/issues/{}/comments", self.repo, on.number()), "")
            .await?
            .iter()
            .map(wire::comment)
            .collect()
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
        Ok(self.all_reviews(number).await?.iter().filter_map(wire::review).collect())
    }

    async fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        let mut comments = Vec::new();
        for review in self.all_reviews(number).await? {
            if wire::is_submitted(&review) && review["comments_count"] != 0 {
                let path = format!("{}/pulls/{number}/reviews/{}/comments", self.repo, review.number("id")?);
                comments.extend(self.http.pages(&path, "").await?);
            }
        }
        wire::threads(comments)
    }

    async fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        let line = thread.line.unwrap_or_default();
        let comment = json!({ "path": thread.file, "new_position": line, "body": wire::reply(body, &thread.id) });
        let review = json!({ "event": "COMMENT", "comments": [comment] });
        self.http.write(Method::POST, &format!("{}/pulls/{number}/reviews", self.repo), &review).await.map(drop)
    }

    async fn resolve(&self, _: u64, thread: &Thread) -> Result<bool> {
        // Up to 1.25 there is no such route.
        let path = format!("{}/pulls/comments/{}/resolve", self.repo, encode(&thread.id));
        Ok(self.http.send(&Request { plain: true, ..Request::new(Method::POST, &path) }).await.granted()?.is_some())
    }

    async fn ci(&self, commit: &str) -> Result<Vec<CiCheck>> {
        let path = format!("{}/commits/{}/status?limit=50", self.repo, encode(commit));
        common::latest(&self.http.counted_pages(&path, "statuses", ALL).await?, |status| wire::status(commit, status))
    }

    async fn ci_log(&self, check: &CiCheck) -> Result<String> {
        Ok(self.actions_log(check).await.granted()?.flatten().unwrap_or_else(|| check.summary.clone()))
    }

    async fn rerun(&self, _: &CiCheck) -> Result<bool> {
        Ok(false)
    }

    async fn branch_head(&self, branch: &str) -> Result<Option<String>> {
        let reply = self.http.get(&format!("{}/branches/{}", self.repo, encode_path(branch))).await.found()?;
        reply.map(|reply| reply["commit"].need("id")).transpose()
    }
}
