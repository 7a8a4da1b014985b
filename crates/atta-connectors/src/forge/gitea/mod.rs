//! Gitea and Forgejo.

mod conflicts;
mod indirect;
mod rules;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use atta_config::ForgeKind;
use atta_text::english;
use serde_json::json;
use tokio::sync::OnceCell;

use self::conflicts::Conflicts;
use super::common::{self, Branch, Permission, WireRepository, convert, encode_path};
use super::{Forge, Settings, model::*};
use crate::error::Found;
use crate::http::{ALL, Client, Method, Request, encode};
use crate::{Error, Result, Throttle};

pub struct Gitea {
    pub http: Arc<Client>,
    /// The repository's path in the API.
    repo: String,
    git: GitAccess,
    me: OnceCell<String>,
    conflicts: Conflicts,
}

impl Gitea {
    pub fn new(settings: &Settings, token: &str, throttle: Arc<dyn Throttle>) -> Result<Self> {
        let http = Client::new("Gitea", &settings.api(), throttle)?;
        Ok(Self {
            http: Arc::new(http.credential("authorization", "token ", Arc::new(token.to_owned()))),
            repo: format!("/repos/{}", encode_path(&settings.repo)),
            // When the password is a token, Gitea accepts any user name.
            git: GitAccess { url: settings.clone_url(), user: "oauth2".into(), password: token.trim().into() },
            me: OnceCell::new(),
            conflicts: Conflicts::default(),
        })
    }

    async fn pulls(&self, filter: &str, enough: usize) -> Result<Vec<Pull>> {
        let path = format!("{}/pulls?{filter}&limit=50", self.repo);
        // Gitea lists a pull request as null if it cannot load it.
        let pulls: Vec<Option<wire::Pull>> = self.http.counted_pages(&path, "", enough).await?;
        Ok(convert(pulls.into_iter().flatten()))
    }

    /// Gitea refuses a duplicate only after the first is stored, so two simultaneous requests both succeed. Both
    /// callers then keep the oldest pull request and close the others.
    async fn close_duplicates(&self, opened: Pull) -> Result<Pull> {
        // The list of issues is faster than that of pull requests. It includes closed ones, so that the pages do not
        // shift while duplicates are closed.
        let path = format!("{}/issues?type=pulls&state=all&limit=50", self.repo);
        let mut alike = Vec::new();
        let newest: Vec<wire::ListedPull> = self.http.counted_pages(&path, "", 50).await?;
        let begins_alike = |one: &&wire::ListedPull| one.body.lines().next() == opened.body.lines().next();
        for listed in newest.iter().filter(|one| one.state == "open").filter(begins_alike) {
            match listed.number {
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
        for duplicate in alike {
            let path = format!("{}/issues/{}", self.repo, duplicate.number);
            if let Err(error) = self.http.write(Method::PATCH, &path, &json!({ "state": "closed" })).await
                // Gitea gives an error if the other caller closed it first.
                && self.pull(duplicate.number).await?.state == PullState::Open
            {
                return Err(error);
            }
        }
        Ok(oldest.unwrap_or(opened))
    }

    async fn all_reviews(&self, number: u64) -> Result<Vec<wire::Review>> {
        self.http.counted_pages(&format!("{}/pulls/{number}/reviews?limit=50", self.repo), "", ALL).await
    }
}

#[async_trait]
impl Forge for Gitea {
    async fn me(&self) -> Result<String> {
        self.me.get_or_try_init(|| async { Ok(self.http.get_as::<wire::User>("/user").await?.login) }).await.cloned()
    }

    async fn author(&self) -> Result<(String, String)> {
        Ok(self.http.get_as::<common::Profile>("/user").await?.author())
    }

    async fn no_reply_address(&self, login: &str) -> Result<String> {
        Ok(format!("{}@noreply.{}", login.to_lowercase(), common::host_of(&self.git.url)))
    }

    async fn repository(&self) -> Result<Repository> {
        let repo: WireRepository = self.http.get_as(&self.repo).await?;
        Ok(Repository { default_branch: repo.default_branch, can_push: repo.permissions.map(|rights| rights.push) })
    }

    async fn git_access(&self, _: bool) -> Result<GitAccess> {
        Ok(self.git.clone())
    }

    async fn missing_permissions(&self, branch: &str) -> Result<Vec<String>> {
        let mut missing =
            common::try_pull(&self.http, ForgeKind::Gitea, &format!("{}/pulls", self.repo), ["head", "base"], branch)
                .await?;
        // A comment on a pull request needs the token's scope for issues.
        let cause = self.http.forbids(Method::POST, &format!("{}/issues", self.repo), &json!({ "title": "" })).await?;
        missing.extend(cause.map(|cause| english!("connector.may_not_comment", cause)));
        Ok(missing)
    }

    async fn missing_extra_permission(&self) -> Result<Option<String>> {
        let Some(team) = self.teams().await?.pop() else { return Ok(None) };
        match self.http.get(&format!("/teams/{}/members?limit=1", team.id)).await {
            // Gitea also refuses an account that is outside the organisation, but no scope changes that.
            Err(Error::Forbidden(cause)) if cause.contains("read:organization") => {
                Ok(Some(english!("connector.may_not_read_organization")))
            }
            members => members.granted().map(|_| None),
        }
    }

    async fn branch_rules(&self, branch: &str) -> Result<Option<BranchRules>> {
        self.rules(branch).await
    }

    async fn may_write(&self, login: &str) -> Result<bool> {
        if login.is_empty() {
            return Ok(false);
        }
        match self
            .http
            .get_as::<Permission>(&format!("{}/collaborators/{}/permission", self.repo, encode(login)))
            .await
            .found()
        {
            Err(Error::Forbidden(_)) => self.writes_by_inference(login).await,
            reply => Ok(reply?.is_some_and(|reply| common::can_write(&reply.permission))),
        }
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.pulls("state=open", ALL).await
    }

    async fn recent_pulls(&self, most: usize) -> Result<Vec<Pull>> {
        Ok(self.pulls("state=all&sort=recentupdate", most).await?.into_iter().take(most).collect())
    }

    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>> {
        // The list is slow and has no filter by branch. So an old pull request is found only if it targets the default
        // branch.
        for (filter, enough) in [("state=open", ALL), ("state=closed&sort=recentupdate", 200)] {
            if let Some(pull) = common::best_pull(self.pulls(filter, enough).await?, branch) {
                return Ok(Some(pull));
            }
        }
        let base = self.repository().await?.default_branch;
        let old: Option<wire::Pull> = self
            .http
            .get_as(&format!("{}/pulls/{}/{}", self.repo, encode(&base), encode_path(branch)))
            .await
            .found()?;
        Ok(common::best_pull(old.map(Pull::from), branch))
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        let path = format!("{}/pulls/{number}", self.repo);
        let mut reply: wire::Pull = self.http.get_as(&path).await?;
        // During a merge, Gitea can say "closed" without "merged". That would cancel the run, so it is read again.
        if reply.state() == PullState::Closed {
            reply = self.http.get_as(&path).await?;
        }
        let (base_commit, pull) = (reply.base.sha.clone(), Pull::from(reply));
        Ok(Pull { mergeable: self.conflicts.mergeable(&pull, &base_commit), ..pull })
    }

    async fn open_pull(&self, new: &NewPull) -> Result<Pull> {
        let (title, body) = (wire::title(&new.title, new.draft), wire::body(&new.body));
        let fields = json!({ "head": new.branch, "base": new.base, "title": title, "body": body });
        match self.http.write_as::<wire::Pull>(Method::POST, &format!("{}/pulls", self.repo), &fields).await {
            Err(Error::Refused(why)) if why.contains("already exists") => {
                common::existing(self.find_pull(&new.branch).await?, why)
            }
            opened => self.close_duplicates(opened?.into()).await,
        }
    }

    async fn edit_pull(&self, number: u64, title: &str, body: &str, draft: bool) -> Result<()> {
        let fields = json!({ "title": wire::title(title, draft), "body": wire::body(body) });
        self.http.write(Method::PATCH, &format!("{}/pulls/{number}", self.repo), &fields).await.map(drop)
    }

    async fn comments(&self, on: Topic) -> Result<Vec<Comment>> {
        let path = format!("{}/issues/{}/comments", self.repo, on.number());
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

    async fn add_picture(&self, on: Topic, name: &str, bytes: &[u8]) -> Result<Option<String>> {
        let (Topic::Issue(number) | Topic::Pull(number)) = on;
        super::pictures::on_gitea(&self.http, &self.repo, number, name, bytes).await.granted()
    }

    async fn delete_comment(&self, _: Topic, id: &str) -> Result<()> {
        let path = format!("{}/issues/comments/{}", self.repo, encode(id));
        self.http.send(&Request::new(Method::DELETE, &path)).await.found().map(drop)
    }

    async fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        Ok(self.all_reviews(number).await?.into_iter().filter_map(wire::Review::standing).collect())
    }

    async fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        let mut comments = Vec::new();
        for review in self.all_reviews(number).await? {
            if review.is_submitted() && review.comments_count != 0 {
                let path = format!("{}/pulls/{number}/reviews/{}/comments", self.repo, review.id);
                comments.extend(self.http.pages::<wire::LineComment>(&path, "").await?);
            }
        }
        Ok(wire::threads(comments))
    }

    async fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        let line = thread.line.unwrap_or_default();
        let comment = json!({ "path": thread.file, "new_position": line, "body": wire::reply(body, &thread.id) });
        let review = json!({ "event": "COMMENT", "comments": [comment] });
        self.http.write(Method::POST, &format!("{}/pulls/{number}/reviews", self.repo), &review).await.map(drop)
    }

    async fn resolve(&self, _: u64, thread: &Thread) -> Result<bool> {
        // Gitea 1.25 and earlier do not have this route.
        let path = format!("{}/pulls/comments/{}/resolve", self.repo, encode(&thread.id));
        Ok(self.http.send(&Request { plain: true, ..Request::new(Method::POST, &path) }).await.granted()?.is_some())
    }

    async fn ci(&self, commit: &str, _: Option<u64>) -> Result<Vec<CiCheck>> {
        let path = format!("{}/commits/{}/status?limit=50", self.repo, encode(commit));
        let statuses: Vec<wire::Status> = self.http.counted_pages(&path, "statuses", ALL).await?;
        Ok(common::latest(statuses.into_iter().map(|status| (status.id, status.check(commit)))))
    }

    async fn ci_log(&self, check: &CiCheck) -> Result<String> {
        Ok(self.actions_log(check).await.granted()?.flatten().unwrap_or_else(|| check.summary.clone()))
    }

    async fn rerun(&self, _: &CiCheck) -> Result<bool> {
        Ok(false)
    }

    async fn branch_head(&self, branch: &str) -> Result<Option<String>> {
        let path = format!("{}/branches/{}", self.repo, encode_path(branch));
        Ok(self.http.get_as::<Branch>(&path).await.found()?.map(|branch| branch.commit.id))
    }
}
