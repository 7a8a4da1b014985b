//! Redmine's lists, its project and its people.

use std::collections::HashMap;
use std::sync::Arc;

use atta_text::english;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::wire::{Account, Issue, Me, Membership, Named, Paging, Project, Role};
use crate::error::Found;
use crate::http::{Client, encode};
use crate::json::{typed, wrapped};
use crate::tracker::common::{no_ticket, same, unknown};
use crate::{Error, Result, Throttle};

const DEEPEST: usize = 20;

pub struct Api {
    pub http: Client,
    pub root: String,
    /// The project's path.
    pub path: String,
    me: OnceCell<Me>,
    project_id: OnceCell<u64>,
    logins: Mutex<HashMap<u64, Option<String>>>,
}

impl Api {
    pub fn new(url: &str, project: &str, key: String, throttle: Arc<dyn Throttle>) -> Result<Self> {
        if project.trim().is_empty() {
            return Err(Error::Refused(english!("tracker.redmine_no_project")));
        }
        Ok(Self {
            http: Client::new("Redmine", url, throttle)?.credential("x-redmine-api-key", "", Arc::new(key)),
            root: url.trim().trim_end_matches('/').into(),
            path: format!("/projects/{}", encode(project.trim())),
            me: OnceCell::new(),
            project_id: OnceCell::new(),
            logins: Mutex::default(),
        })
    }

    /// Reads the field `name` of the reply.
    pub async fn get<T: DeserializeOwned>(&self, path: &str, name: &str) -> Result<T> {
        wrapped(self.http.get(path).await?, name)
    }

    /// Checks the key. With a bad key, other reads of a public project still succeed but show less.
    pub async fn sign_in(&self) -> Result<Me> {
        match self.get("/users/current.json", "user").await {
            Err(Error::Forbidden(what)) => Err(Error::Credential(english!("tracker.redmine_api_off", what))),
            reply => reply,
        }
    }

    pub async fn me(&self) -> Result<&Me> {
        self.me.get_or_try_init(|| self.sign_in()).await
    }

    pub async fn project(&self) -> Result<Project> {
        self.get(&format!("{}.json?include=trackers,issue_categories", self.path), "project").await
    }

    pub async fn project_id(&self) -> Result<u64> {
        self.project_id.get_or_try_init(|| async { Ok(self.project().await?.id) }).await.copied()
    }

    pub async fn issue(&self, number: u64, include: &str) -> Result<Issue> {
        typed(self.whole_issue(number, include).await?)
    }

    /// Returns all fields of an issue, including those of plugins.
    ///
    /// Issue numbers are shared by the whole site. This accepts only the project's issues, and their subtasks in other
    /// projects.
    pub async fn whole_issue(&self, number: u64, include: &str) -> Result<Value> {
        let path = |number| format!("/issues/{number}.json?include={include}");
        let (project, issue): (_, Value) = (self.project_id().await?, self.get(&path(number), "issue").await?);
        let mut above: Issue = typed(issue.clone())?;
        for _ in 0..DEEPEST {
            if above.project.id == project {
                return Ok(issue);
            }
            let Some(parent) = above.parent_id() else { break };
            above = self.get(&path(parent), "issue").await?;
        }
        Err(no_ticket(&number.to_string()))
    }

    /// `path` must contain a query string.
    pub async fn pages<T: DeserializeOwned>(&self, path: &str, field: &str) -> Result<Vec<T>> {
        let mut all = Vec::new();
        loop {
            let before = all.len();
            let page = self.http.get(&format!("{path}&limit=100&offset={before}")).await?;
            let Paging { total_count, offset } = typed(page.clone())?;
            all.append(&mut wrapped(page, field)?);
            if all.len() >= total_count {
                return Ok(all);
            }
            if all.len() == before || offset != before {
                return Err(Error::Down(english!("tracker.redmine_list_cut", field)));
            }
        }
    }

    /// Returns `None` for a group, and for a user whose login atta's account may not see.
    pub async fn visible_login(&self, user: &Named) -> Result<Option<String>> {
        if let Some(login) = self.logins.lock().get(&user.id) {
            return Ok(login.clone());
        }
        let account = self.get::<Account>(&format!("/users/{}.json", user.id), "user").await.granted()?;
        let login = account.and_then(|account| account.login).filter(|login| !login.is_empty());
        self.logins.lock().insert(user.id, login.clone());
        Ok(login)
    }

    /// Identifies a user by login, because anyone can take another's display name. Without a visible login, the
    /// display name is followed by the id.
    pub async fn login(&self, user: Option<&Named>) -> Result<String> {
        let Some(user) = user else { return Ok(String::new()) };
        Ok(self.visible_login(user).await?.unwrap_or_else(|| format!("{} (#{})", user.name, user.id)))
    }

    async fn members(&self) -> Result<Vec<Membership>> {
        self.pages(&format!("{}/memberships.json?", self.path), "memberships").await
    }

    async fn member<'a>(&self, members: &'a [Membership], login: &str) -> Result<Option<&'a Membership>> {
        let known = self
            .logins
            .lock()
            .iter()
            .find(|(_, known)| known.as_ref().is_some_and(|known| same(known, login)))
            .map(|(id, _)| *id);
        for member in members {
            let user = member.user.as_ref().filter(|user| known.is_none_or(|id| user.id == id));
            if user.is_some() && same(&self.login(user).await?, login) {
                return Ok(Some(member));
            }
        }
        Ok(None)
    }

    /// Returns the id for "me", a login, or the display name of a member or a group.
    pub async fn assignee(&self, name: &str) -> Result<u64> {
        if same(name, "me") {
            return Ok(self.me().await?.id);
        }
        let members = self.members().await?;
        let all = || members.iter().filter_map(|member| member.user.as_ref().or(member.group.as_ref()));
        let by_login = self.member(&members, name).await?.and_then(|member| member.user.as_ref());
        let found = by_login.or_else(|| all().find(|one| same(&one.name, name)));
        Ok(found.ok_or_else(|| unknown("member", name, all().map(|one| one.name.as_str())))?.id)
    }

    pub async fn may_edit(&self, login: &str) -> Result<bool> {
        Ok(self.permissions(login).await?.iter().any(|permission| permission == "edit_issues"))
    }

    /// Returns what the user's roles in the project allow.
    pub async fn permissions(&self, login: &str) -> Result<Vec<String>> {
        let (members, mut permissions) = (self.members().await?, Vec::new());
        for role in self.member(&members, login).await?.into_iter().flat_map(|member| &member.roles) {
            permissions.extend(self.get::<Role>(&format!("/roles/{}.json", role.id), "role").await?.permissions);
        }
        Ok(permissions)
    }
}
