//! GitLab, where a pull request is called a merge request.

mod ci;
pub mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use atta_config::ForgeKind;
use serde_json::json;
use tokio::sync::OnceCell;

use self::ci::Pipelines;
use self::wire::MergeRequest;
use super::common::{self, Branch, convert};
use super::{Forge, Settings, model::*};
use crate::error::Found;
use crate::http::{Client, Method, Request, encode};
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

    async fn account(&self, login: &str) -> Result<Option<wire::Account>> {
        let users: Vec<wire::Account> = self.http.get_as(&format!("/users?username={}", encode(login))).await?;
        Ok(users.into_iter().find(|user| user.username.eq_ignore_ascii_case(login)))
    }

    async fn pulls(&self, filter: &str) -> Result<Vec<Pull>> {
        let path = format!("{}/merge_requests?{filter}&per_page=100", self.project);
        Ok(convert(self.http.pages::<MergeRequest>(&path, "").await?))
    }

    async fn notes(&self, on: Topic) -> Result<Vec<wire::Note>> {
        self.http.pages(&format!("{}/notes?order_by=created_at&sort=asc&per_page=100", self.topic(on)), "").await
    }
}

#[async_trait]
impl Forge for Gitlab {
    async fn me(&self) -> Result<String> {
        self.me.get_or_try_init(|| async { Ok(self.http.get_as::<wire::User>("/user").await?.username) }).await.cloned()
    }

    async fn author(&self) -> Result<(String, String)> {
        Ok(self.http.get_as::<common::Profile>("/user").await?.author())
    }

    async fn no_reply_address(&self, login: &str) -> Result<String> {
        let id = self.account(login).await?.map(|account| format!("{}-", account.id)).unwrap_or_default();
        Ok(format!("{id}{login}@users.noreply.{}", common::host_of(&self.git.url)))
    }

    async fn repository(&self) -> Result<Repository> {
        Ok(self.http.get_as::<wire::Project>(&self.project).await?.into())
    }

    async fn git_access(&self, _: bool) -> Result<GitAccess> {
        Ok(self.git.clone())
    }

    async fn missing_permissions(&self, branch: &str) -> Result<Vec<String>> {
        let path = format!("{}/merge_requests", self.project);
        common::try_pull(&self.http, ForgeKind::Gitlab, &path, ["source_branch", "target_branch"], branch).await
    }

    /// A push rule covers all branches. A project without one gives null, and a plan without the feature gives 404.
    async fn branch_rules(&self, _: &str) -> Result<Option<BranchRules>> {
        match self.http.get(&format!("{}/push_rule", self.project)).await.found() {
            Err(Error::Forbidden(_)) => Ok(None),
            rule => {
                let requires_signatures = rule?.is_some_and(|rule| rule["reject_unsigned_commits"] == true);
                Ok(Some(BranchRules { requires_signatures, forbids_push: false }))
            }
        }
    }

    async fn may_write(&self, login: &str) -> Result<bool> {
        if login.is_empty() {
            return Ok(false);
        }
        let Some(user) = self.account(login).await? else { return Ok(false) };
        let member: Option<wire::Member> =
            self.http.get_as(&format!("{}/members/all/{}", self.project, user.id)).await.found()?;
        Ok(member.is_some_and(|member| member.may_write()))
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.pulls("state=opened").await
    }

    async fn recent_pulls(&self, most: usize) -> Result<Vec<Pull>> {
        let path = format!("{}/merge_requests?state=all&order_by=updated_at&sort=desc&per_page=100", self.project);
        Ok(convert(self.http.first_pages::<MergeRequest>(&path, "", most).await?.into_iter().take(most)))
    }

    async fn find_pull(&self, branch: &str) -> Result<Option<Pull>> {
        Ok(common::best_pull(self.pulls(&format!("state=all&source_branch={}", encode(branch))).await?, branch))
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        Ok(self.http.get_as::<MergeRequest>(&self.request(number)).await?.into())
    }

    async fn open_pull(&self, new: &NewPull) -> Result<Pull> {
        let (title, body) = (wire::title(&new.title, new.draft), wire::body(&new.body));
        let fields =
            json!({ "source_branch": new.branch, "target_branch": new.base, "title": title, "description": body });
        match self
            .http
            .write_as::<MergeRequest>(Method::POST, &format!("{}/merge_requests", self.project), &fields)
            .await
        {
            Err(Error::Refused(why)) if why.contains("already exists") => {
                common::existing(self.find_pull(&new.branch).await?, why)
            }
            opened => Ok(opened?.into()),
        }
    }

    async fn edit_pull(&self, number: u64, title: &str, body: &str, draft: bool) -> Result<()> {
        let fields = json!({ "title": wire::title(title, draft), "description": wire::body(body) });
        self.http.write(Method::PUT, &self.request(number), &fields).await.map(drop)
    }

    async fn comments(&self, on: Topic) -> Result<Vec<Comment>> {
        Ok(wire::comments_and_reviews(self.notes(on).await?).0)
    }

    async fn comment(&self, on: Topic, body: &str) -> Result<Comment> {
        let path = format!("{}/notes", self.topic(on));
        Ok(self.http.write_as::<wire::Note>(Method::POST, &path, &json!({ "body": wire::body(body) })).await?.into())
    }

    async fn edit_comment(&self, on: Topic, id: &str, body: &str) -> Result<()> {
        let path = format!("{}/notes/{}", self.topic(on), encode(id));
        self.http.write(Method::PUT, &path, &json!({ "body": wire::body(body) })).await.map(drop)
    }

    async fn add_picture(&self, _: Topic, name: &str, bytes: &[u8]) -> Result<Option<String>> {
        super::pictures::on_gitlab(&self.http, &self.project, name, bytes).await.granted()
    }

    async fn delete_comment(&self, on: Topic, id: &str) -> Result<()> {
        let path = format!("{}/notes/{}", self.topic(on), encode(id));
        self.http.send(&Request::new(Method::DELETE, &path)).await.found().map(drop)
    }

    async fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        let (_, reviews) = wire::comments_and_reviews(self.notes(Topic::Pull(number)).await?);
        let approvals: wire::Approvals = self.http.get_as(&format!("{}/approvals", self.request(number))).await?;
        Ok(approvals.standing(reviews))
    }

    async fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        let discussions = self.http.pages(&format!("{}/discussions?per_page=100", self.request(number)), "").await?;
        let me = self.me().await?;
        Ok(discussions.into_iter().filter_map(|discussion: wire::Discussion| discussion.thread(&me)).collect())
    }

    async fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        let path = format!("{}/discussions/{}/notes", self.request(number), encode(&thread.id));
        self.http.write(Method::POST, &path, &json!({ "body": wire::body(body) })).await.map(drop)
    }

    async fn resolve(&self, number: u64, thread: &Thread) -> Result<bool> {
        let path = format!("{}/discussions/{}", self.request(number), encode(&thread.id));
        self.http.write(Method::PUT, &path, &json!({ "resolved": true })).await.map(|_| true)
    }

    async fn ci(&self, commit: &str, pull: Option<u64>) -> Result<Vec<CiCheck>> {
        let of_request = match pull {
            Some(number) => self.http.get_as::<MergeRequest>(&self.request(number)).await?.head_pipeline,
            None => None,
        };
        Pipelines { http: &self.http, project: &self.project }.checks(commit, of_request).await
    }

    async fn ci_log(&self, check: &CiCheck) -> Result<String> {
        let CiOrigin::Job { id: job, .. } = check.origin else { return Ok(check.summary.clone()) };
        let log = self.http.tail(&format!("{}/jobs/{job}/trace", self.project)).await.granted()?;
        Ok(log.filter(|log| !log.is_empty()).unwrap_or_else(|| check.summary.clone()))
    }

    async fn rerun(&self, check: &CiCheck) -> Result<bool> {
        let CiOrigin::Job { id: job, .. } = check.origin else { return Ok(false) };
        let path = format!("{}/jobs/{job}/retry", self.project);
        Ok(self.http.write(Method::POST, &path, &json!({})).await.granted()?.is_some())
    }

    async fn branch_head(&self, branch: &str) -> Result<Option<String>> {
        let path = format!("{}/repository/branches/{}", self.project, encode(branch));
        Ok(self.http.get_as::<Branch>(&path).await.found()?.map(|branch| branch.commit.id))
    }
}
