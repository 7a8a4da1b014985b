//! The calls on issues, in each forge's dialect.

use std::sync::Arc;

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::error::Found;
use crate::forge::{Kind, Settings, common, without_quick_actions};
use crate::http::{Client, Method, Request, encode};
use crate::json::Lenient;
use crate::tracker::{MOST_FOUND, no_ticket, same};
use crate::{Error, Result};

pub struct Api {
    pub http: Arc<Client>,
    pub kind: Kind,
    /// The repository's path in the API.
    pub repo: String,
    name: String,
}

impl Api {
    pub fn new(http: Arc<Client>, settings: &Settings) -> Self {
        let repo = match settings.kind {
            Kind::Gitlab => format!("/projects/{}", encode(&settings.repo)),
            _ => format!("/repos/{}", common::encode_path(&settings.repo)),
        };
        Self { http, kind: settings.kind, repo, name: settings.repo.clone() }
    }

    pub fn path(&self, number: u64) -> String {
        format!("{}/issues/{number}", self.repo)
    }

    pub fn number(&self, issue: &Value) -> Result<u64> {
        issue.number(if self.kind == Kind::Gitlab { "iid" } else { "number" })
    }

    /// `None` for a pull request.
    pub async fn item(&self, number: u64) -> Result<Option<Value>> {
        let issue = self.http.get(&self.path(number)).await?;
        // A transferred issue redirects to its new place.
        if self.number(&issue)? != number {
            return Err(no_ticket(&number.to_string()));
        }
        Ok(issue["pull_request"].is_null().then_some(issue))
    }

    pub async fn issue(&self, number: u64) -> Result<Value> {
        self.item(number).await?.ok_or_else(|| Error::NotFound(format!("#{number} is a pull request, not an issue")))
    }

    /// Newest first: all, or the pages that hold `enough`.
    pub async fn issues(&self, open_only: bool, query: &str, enough: Option<usize>) -> Result<Vec<Value>> {
        let state = match (open_only, self.kind) {
            (false, _) => "all",
            (true, Kind::Gitlab) => "opened",
            (true, _) => "open",
        };
        let size = if self.kind == Kind::Gitea { "type=issues&limit=50" } else { "per_page=100" };
        let mut issues = self.list(&format!("{}/issues?state={state}&{size}{query}", self.repo), enough).await?;
        issues.retain(|issue| issue.is_object() && issue["pull_request"].is_null());
        Ok(issues)
    }

    async fn list(&self, path: &str, enough: Option<usize>) -> Result<Vec<Value>> {
        match (self.kind, enough) {
            (Kind::Github | Kind::Gitlab, None) => self.http.pages(path, "").await,
            _ => self.http.counted_pages(path, "", enough.unwrap_or(usize::MAX)).await,
        }
    }

    pub async fn search(&self, words: &str) -> Result<Vec<Value>> {
        if self.kind != Kind::Github {
            let parameter = if self.kind == Kind::Gitlab { "search" } else { "q" };
            return self.issues(false, &format!("&{parameter}={}", encode(words)), Some(MOST_FOUND)).await;
        }
        // In quotes, no word is a qualifier that leads to another repository.
        let quoted: String =
            words.replace(['"', '\\'], " ").split_whitespace().map(|word| format!(" \"{word}\"")).collect();
        let query = encode(&format!("repo:{} is:issue{quoted}", self.name));
        Ok(self.http.get(&format!("/search/issues?q={query}&per_page={MOST_FOUND}")).await?["items"].items().to_vec())
    }

    pub async fn labels(&self) -> Result<Vec<Value>> {
        if self.kind != Kind::Gitea {
            return self.list(&format!("{}/labels?per_page=100", self.repo), None).await;
        }
        let owner = encode(self.name.split('/').next().unwrap_or_default());
        let shared = self.list(&format!("/orgs/{owner}/labels?limit=50"), None).await.granted()?;
        Ok([self.list(&format!("{}/labels?limit=50", self.repo), None).await?, shared.unwrap_or_default()].concat())
    }

    /// The labels as a write takes them, in the forge's own spelling. Those that are missing are created.
    async fn defined(&self, names: &[&str]) -> Result<Value> {
        let find = |labels: &[Value], name| labels.iter().find(|label| same(label["name"].text(), name)).cloned();
        let (known, mut labels) = (if names.is_empty() { Vec::new() } else { self.labels().await? }, Vec::new());
        for name in names {
            let color = if self.kind == Kind::Github { "c5a572" } else { "#c5a572" };
            let (path, new) = (format!("{}/labels", self.repo), json!({ "name": name, "color": color }));
            labels.push(match find(&known, name) {
                Some(label) => label,
                None => match self.http.write(Method::POST, &path, &new).await {
                    // Another worker may have been quicker.
                    Err(refusal @ Error::Refused(_)) => find(&self.labels().await?, name).ok_or(refusal)?,
                    label => label?,
                },
            });
        }
        let each = |field: &'static str| labels.iter().map(move |label| &label[field]);
        Ok(match self.kind {
            Kind::Github => each("name").cloned().collect(),
            Kind::Gitlab => each("name").map(Value::text).collect::<Vec<_>>().join(",").into(),
            Kind::Gitea => each("id").cloned().collect(),
        })
    }

    /// Never the whole set, which would undo what a person does meanwhile. `remove` are labels of the issue.
    pub async fn relabel(&self, number: u64, add: Option<&str>, remove: &[&Value]) -> Result<()> {
        let path = format!("{}/labels", self.path(number));
        if let Some(name) = add {
            let labels = self.defined(&[name]).await?;
            match self.kind {
                Kind::Gitlab => self.edit(number, json!({ "add_labels": labels })).await?,
                _ => self.http.write(Method::POST, &path, &json!({ "labels": labels })).await.map(drop)?,
            }
        }
        for label in remove {
            let named = match self.kind {
                Kind::Github => encode(label_name(label)),
                Kind::Gitea => label.need("id")?,
                Kind::Gitlab => {
                    self.edit(number, json!({ "remove_labels": label_name(label) })).await?;
                    continue;
                }
            };
            self.http.send(&Request::new(Method::DELETE, &format!("{path}/{named}"))).await.found()?;
        }
        Ok(())
    }

    /// With no reason, it is reopened.
    pub async fn set_closed(&self, number: u64, reason: Option<&str>) -> Result<()> {
        let fields = match (self.kind, reason) {
            (Kind::Gitlab, _) => json!({ "state_event": if reason.is_some() { "close" } else { "reopen" } }),
            (Kind::Github, Some(reason)) => json!({ "state": "closed", "state_reason": reason }),
            _ => json!({ "state": if reason.is_some() { "closed" } else { "open" } }),
        };
        self.edit(number, fields).await
    }

    pub fn body_field(&self) -> &'static str {
        if self.kind == Kind::Gitlab { "description" } else { "body" }
    }

    pub async fn edit(&self, number: u64, fields: Value) -> Result<()> {
        let method = if self.kind == Kind::Gitlab { Method::PUT } else { Method::PATCH };
        self.http.write(method, &self.path(number), &fields).await.map(drop)
    }

    pub async fn create(&self, title: &str, body: &str, labels: &[&str], assignee: Option<&str>) -> Result<Value> {
        let mut fields = json!({ "title": common::title(title), "labels": self.defined(labels).await? });
        fields[self.body_field()] =
            json!(if self.kind == Kind::Gitlab { without_quick_actions(body) } else { body.into() });
        match (self.kind, assignee) {
            (_, None) => {}
            (Kind::Gitlab, Some(login)) => {
                let users = self.http.get(&format!("/users?username={}", encode(login))).await?;
                fields["assignee_ids"] = users.items().iter().map(|user| user["id"].clone()).collect();
            }
            (_, Some(login)) => fields["assignees"] = json!([login]),
        }
        self.http.write(Method::POST, &format!("{}/issues", self.repo), &fields).await
    }

    /// False where the forge takes no attachments, or none of this type.
    pub async fn attach(&self, issue: &Value, name: &str, bytes: &[u8]) -> Result<bool> {
        if self.kind != Kind::Gitea {
            return Ok(false);
        }
        let boundary = hex::encode(digest(&SHA256, bytes));
        let head =
            format!("--{boundary}\r\nContent-Disposition: form-data; name=\"attachment\"; filename=\"file\"\r\n\r\n");
        let mut request =
            Request::new(Method::POST, &format!("{}/assets?name={}", self.path(self.number(issue)?), encode(name)));
        request.body = Some([head.as_bytes(), bytes, format!("\r\n--{boundary}--\r\n").as_bytes()].concat());
        request.headers.extend(
            HeaderValue::try_from(format!("multipart/form-data; boundary={boundary}"))
                .map(|value| (CONTENT_TYPE, value)),
        );
        Ok(self.http.send(&request).await.granted()?.is_some())
    }
}

/// A label is a string or an object.
pub fn label_name(label: &Value) -> &str {
    label.as_str().unwrap_or(label["name"].text())
}
