//! Redmine's lists, its project and its people.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use atta_text::english;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::error::Found;
use crate::http::{Client, encode};
use crate::json::{Lenient, lacks};
use crate::tracker::common::{no_ticket, same, unknown};
use crate::{Error, Result, Throttle};

const DEEPEST: usize = 20;

pub struct Api {
    pub http: Client,
    pub root: String,
    /// The project's path.
    pub path: String,
    me: OnceCell<Value>,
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

    /// Checks the key. With a bad key, other reads of a public project still succeed but show less.
    pub async fn sign_in(&self) -> Result<Value> {
        match self.http.get("/users/current.json").await {
            Err(Error::Forbidden(what)) => Err(Error::Credential(english!("tracker.redmine_api_off", what))),
            reply => Some(reply?["user"].take()).filter(|user| user["id"].is_u64()).ok_or_else(|| lacks("user")),
        }
    }

    pub async fn me(&self) -> Result<&Value> {
        self.me.get_or_try_init(|| self.sign_in()).await
    }

    pub async fn project(&self) -> Result<Value> {
        Ok(self.http.get(&format!("{}.json?include=trackers,issue_categories", self.path)).await?["project"].take())
    }

    pub async fn project_id(&self) -> Result<u64> {
        self.project_id.get_or_try_init(|| async { self.project().await?.number("id") }).await.copied()
    }

    /// Issue numbers are shared by the whole site. This accepts only the project's issues, and their subtasks in other
    /// projects.
    pub async fn issue(&self, number: u64, include: &str) -> Result<Value> {
        let read = async |number| {
            Ok(self.http.get(&format!("/issues/{number}.json?include={include}")).await?["issue"].take())
        };
        let (project, issue): (_, Value) = (self.project_id().await?, read(number).await?);
        let mut above = issue.clone();
        for _ in 0..DEEPEST {
            if above["project"].number("id")? == project {
                return Ok(issue);
            }
            let Some(parent) = above["parent"]["id"].as_u64() else { break };
            above = read(parent).await?;
        }
        Err(no_ticket(&number.to_string()))
    }

    /// `path` must contain a query string.
    pub async fn pages(&self, path: &str, field: &str) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        loop {
            let page = self.http.get(&format!("{path}&limit=100&offset={}", all.len())).await?;
            all.extend_from_slice(page[field].items());
            if all.len() as u64 >= page.number("total_count")? {
                return Ok(all);
            }
            if page[field].items().is_empty() || page["offset"] != all.len() - page[field].items().len() {
                return Err(Error::Down(english!("tracker.redmine_list_cut", field)));
            }
        }
    }

    /// Returns `None` for a group, and for a user whose login atta's account may not see.
    pub async fn visible_login(&self, user: &Value) -> Result<Option<String>> {
        let Some(id) = user["id"].as_u64() else { return Ok(None) };
        if let Some(login) = self.logins.lock().unwrap().get(&id) {
            return Ok(login.clone());
        }
        let account = self.http.get(&format!("/users/{id}.json")).await.granted()?.unwrap_or_default();
        let login = account["user"]["login"].some();
        self.logins.lock().unwrap().insert(id, login.clone());
        Ok(login)
    }

    /// Identifies a user by login, because anyone can take another's display name. Without a visible login, the
    /// display name is followed by the id.
    pub async fn login(&self, user: &Value) -> Result<String> {
        let Some(id) = user["id"].as_u64() else { return Ok(String::new()) };
        Ok(self.visible_login(user).await?.unwrap_or_else(|| format!("{} (#{id})", user["name"].text())))
    }

    async fn members(&self) -> Result<Vec<Value>> {
        self.pages(&format!("{}/memberships.json?", self.path), "memberships").await
    }

    async fn member<'a>(&self, members: &'a [Value], login: &str) -> Result<Option<&'a Value>> {
        let known = self
            .logins
            .lock()
            .unwrap()
            .iter()
            .find(|(_, known)| known.as_ref().is_some_and(|known| same(known, login)))
            .map(|(id, _)| *id);
        for member in members.iter().filter(|member| known.is_none_or(|id| member["user"]["id"] == id)) {
            if member["user"].is_object() && same(&self.login(&member["user"]).await?, login) {
                return Ok(Some(member));
            }
        }
        Ok(None)
    }

    /// Returns the id for "me", a login, or the display name of a member or a group.
    pub async fn assignee(&self, name: &str) -> Result<u64> {
        if same(name, "me") {
            return self.me().await?.number("id");
        }
        let members = self.members().await?;
        let all = || members.iter().map(|member| member.get("user").unwrap_or(&member["group"]));
        let by_login = self.member(&members, name).await?.map(|member| &member["user"]);
        let found = by_login.or_else(|| all().find(|one| same(one["name"].text(), name)));
        found.ok_or_else(|| unknown("member", name, all().map(|one| one["name"].text())))?.number("id")
    }

    pub async fn may_edit(&self, login: &str) -> Result<bool> {
        let members = self.members().await?;
        let Some(member) = self.member(&members, login).await? else { return Ok(false) };
        for role in member["roles"].items() {
            let role = self.http.get(&format!("/roles/{}.json", role.number("id")?)).await?;
            if role["role"]["permissions"].items().iter().any(|permission| permission == "edit_issues") {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
