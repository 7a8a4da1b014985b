//! The requests about issues, in the form that each forge needs.

use std::sync::Arc;

use atta_text::english;
use reqwest::header::{ACCEPT, HeaderValue};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::wire::{Issue, Label, Note};
use crate::error::Found;
use crate::forge::common::{self, Identified};
use crate::forge::{ForgeKind, Settings, without_quick_actions};
use crate::http::{ALL, Client, Method, Request, encode};
use crate::json::Lenient;
use crate::json::lacks;
use crate::tracker::common::{MOST_FOUND, no_ticket, same};
use crate::{Error, Result};

pub struct Api {
    pub http: Arc<Client>,
    pub kind: ForgeKind,
    /// The repository's path in the API.
    pub repo: String,
    name: String,
}

impl Api {
    pub fn new(http: Arc<Client>, settings: &Settings) -> Self {
        let repo = match settings.kind {
            ForgeKind::Gitlab => format!("/projects/{}", encode(&settings.repo)),
            ForgeKind::Github | ForgeKind::Gitea => format!("/repos/{}", common::encode_path(&settings.repo)),
        };
        Self { http, kind: settings.kind, repo, name: settings.repo.clone() }
    }

    pub fn path(&self, number: u64) -> String {
        format!("{}/issues/{number}", self.repo)
    }

    /// Returns true if the forge links children to parents itself. On other forges, children are listed as tasks.
    pub fn has_sub_issues(&self) -> bool {
        match self.kind {
            ForgeKind::Github => true,
            ForgeKind::Gitlab | ForgeKind::Gitea => false,
        }
    }

    /// Returns `None` if the number belongs to a pull request.
    pub async fn item(&self, number: u64) -> Result<Option<Issue>> {
        match Issue::read(self.kind, self.http.get(&self.path(number)).await?)? {
            // A transferred issue redirects to its new place.
            Some(issue) if issue.number != number => Err(no_ticket(&number.to_string())),
            issue => Ok(issue),
        }
    }

    pub async fn issue(&self, number: u64) -> Result<Issue> {
        self.item(number).await?.ok_or_else(|| Error::NotFound(english!("tracker.is_pull_request", number)))
    }

    /// Returns the HTML that GitHub makes of an issue's body.
    pub async fn rendered_body(&self, number: u64) -> Result<String> {
        let mut request = Request::new(Method::GET, &self.path(number));
        request.headers.insert(ACCEPT, HeaderValue::from_static("application/vnd.github.full+json"));
        Ok(self.http.send(&request).await?.json()?["body_html"].as_str().unwrap_or_default().into())
    }

    /// Returns GitHub's HTML of the first comments.
    pub async fn rendered_comments(&self, number: u64) -> Result<String> {
        let mut request = Request::new(Method::GET, &format!("{}/comments?per_page=100", self.path(number)));
        request.headers.insert(ACCEPT, HeaderValue::from_static("application/vnd.github.full+json"));
        Ok(self.http.send(&request).await?.json()?.items().iter().map(|one| one["body_html"].text()).collect())
    }

    /// Lists issues, newest first. With `enough`, it stops at the page that reaches this number.
    pub async fn issues(&self, open_only: bool, query: &str, enough: Option<usize>) -> Result<Vec<Issue>> {
        let (open, size) = match self.kind {
            ForgeKind::Github => ("open", "per_page=100"),
            ForgeKind::Gitlab => ("opened", "per_page=100"),
            ForgeKind::Gitea => ("open", "type=issues&limit=50"),
        };
        let path = format!("{}/issues?state={}&{size}{query}", self.repo, if open_only { open } else { "all" });
        Issue::read_all(self.kind, self.list(&path, enough).await?)
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str, enough: Option<usize>) -> Result<Vec<T>> {
        match (self.kind, enough) {
            (ForgeKind::Github | ForgeKind::Gitlab, None) => self.http.pages(path, "").await,
            (ForgeKind::Gitea, None) | (_, Some(_)) => self.http.counted_pages(path, "", enough.unwrap_or(ALL)).await,
        }
    }

    pub async fn search(&self, words: &str) -> Result<Vec<Issue>> {
        let parameter = match self.kind {
            ForgeKind::Gitlab => "search",
            ForgeKind::Gitea => "q",
            ForgeKind::Github => {
                // Each word is quoted, so that none can act as a qualifier and search another repository.
                let quoted: String =
                    words.replace(['"', '\\'], " ").split_whitespace().map(|word| format!(" \"{word}\"")).collect();
                let query = encode(&format!("repo:{} is:issue{quoted}", self.name));
                let path = format!("/search/issues?q={query}&per_page={MOST_FOUND}");
                return Issue::read_all(self.kind, self.http.first_pages(&path, "items", 0).await?);
            }
        };
        self.issues(false, &format!("&{parameter}={}", encode(words)), Some(MOST_FOUND)).await
    }

    /// Lists an issue's comments, oldest first.
    pub async fn notes(&self, number: u64) -> Result<Vec<Note>> {
        let list = match self.kind {
            ForgeKind::Github => "comments?per_page=100",
            ForgeKind::Gitlab => "notes?order_by=created_at&sort=asc&per_page=100",
            ForgeKind::Gitea => "comments",
        };
        let replies: Vec<Value> = self.http.pages(&format!("{}/{list}", self.path(number)), "").await?;
        replies.into_iter().filter_map(|reply| Note::read(self.kind, reply).transpose()).collect()
    }

    pub async fn labels(&self) -> Result<Vec<Label>> {
        match self.kind {
            ForgeKind::Github | ForgeKind::Gitlab => {
                self.list(&format!("{}/labels?per_page=100", self.repo), None).await
            }
            ForgeKind::Gitea => {
                let owner = encode(self.name.split('/').next().unwrap_or_default());
                let shared = self.list(&format!("/orgs/{owner}/labels?limit=50"), None).await.granted()?;
                let own: Vec<Label> = self.list(&format!("{}/labels?limit=50", self.repo), None).await?;
                Ok([own, shared.unwrap_or_default()].concat())
            }
        }
    }

    /// Returns the labels in the form and spelling that a write needs. It creates those that are missing.
    async fn defined(&self, names: &[&str]) -> Result<Value> {
        let find = |labels: &[Label], name| labels.iter().find(|label| same(&label.name, name)).cloned();
        let (known, mut labels) = (if names.is_empty() { Vec::new() } else { self.labels().await? }, Vec::new());
        for name in names {
            let color = match self.kind {
                ForgeKind::Github => "c5a572",
                ForgeKind::Gitlab | ForgeKind::Gitea => "#c5a572",
            };
            let (path, new) = (format!("{}/labels", self.repo), json!({ "name": name, "color": color }));
            labels.push(match find(&known, name) {
                Some(label) => label,
                None => match self.http.write_as(Method::POST, &path, &new).await {
                    // Another worker may have created it in the meantime.
                    Err(refusal @ Error::Refused(_)) => find(&self.labels().await?, name).ok_or(refusal)?,
                    label => label?,
                },
            });
        }
        let names: Vec<&str> = labels.iter().map(|label| label.name.as_str()).collect();
        Ok(match self.kind {
            ForgeKind::Github => json!(names),
            ForgeKind::Gitlab => json!(names.join(",")),
            ForgeKind::Gitea => labels.iter().map(|label| json!(label.id)).collect(),
        })
    }

    /// Adds and removes labels one at a time. Writing the whole set would undo what a person changes meanwhile.
    pub async fn relabel(&self, number: u64, add: Option<&str>, remove: &[&Label]) -> Result<()> {
        let path = format!("{}/labels", self.path(number));
        if let Some(name) = add {
            let labels = self.defined(&[name]).await?;
            match self.kind {
                ForgeKind::Gitlab => self.edit(number, json!({ "add_labels": labels })).await?,
                ForgeKind::Github | ForgeKind::Gitea => {
                    self.http.write(Method::POST, &path, &json!({ "labels": labels })).await?;
                }
            }
        }
        for label in remove {
            let named = match self.kind {
                ForgeKind::Github => encode(&label.name),
                ForgeKind::Gitea => label.id.ok_or_else(|| lacks("id"))?.to_string(),
                ForgeKind::Gitlab => {
                    self.edit(number, json!({ "remove_labels": label.name })).await?;
                    continue;
                }
            };
            self.http.send(&Request::new(Method::DELETE, &format!("{path}/{named}"))).await.found()?;
        }
        Ok(())
    }

    /// Closes the issue with GitHub's name for the reason, or reopens it if `reason` is `None`.
    pub async fn set_closed(&self, number: u64, reason: Option<&str>) -> Result<()> {
        let fields = match (self.kind, reason) {
            (ForgeKind::Gitlab, _) => json!({ "state_event": if reason.is_some() { "close" } else { "reopen" } }),
            (ForgeKind::Github, Some(reason)) => json!({ "state": "closed", "state_reason": reason }),
            (ForgeKind::Gitea, Some(_)) => json!({ "state": "closed" }),
            (ForgeKind::Github | ForgeKind::Gitea, None) => json!({ "state": "open" }),
        };
        self.edit(number, fields).await
    }

    pub fn body_field(&self) -> &'static str {
        match self.kind {
            ForgeKind::Gitlab => "description",
            ForgeKind::Github | ForgeKind::Gitea => "body",
        }
    }

    pub async fn edit(&self, number: u64, fields: Value) -> Result<()> {
        let method = match self.kind {
            ForgeKind::Gitlab => Method::PUT,
            ForgeKind::Github | ForgeKind::Gitea => Method::PATCH,
        };
        self.http.write(method, &self.path(number), &fields).await.map(drop)
    }

    pub async fn create(&self, title: &str, body: &str, labels: &[&str], assignee: Option<&str>) -> Result<Issue> {
        let mut fields = json!({ "title": common::title(title), "labels": self.defined(labels).await? });
        fields[self.body_field()] = match self.kind {
            ForgeKind::Gitlab => json!(without_quick_actions(body)),
            ForgeKind::Github | ForgeKind::Gitea => json!(body),
        };
        match (self.kind, assignee) {
            (_, None) => {}
            (ForgeKind::Gitlab, Some(login)) => {
                let users: Vec<Identified> = self.http.get_as(&format!("/users?username={}", encode(login))).await?;
                fields["assignee_ids"] = users.iter().map(|user| user.id).collect();
            }
            (ForgeKind::Github | ForgeKind::Gitea, Some(login)) => fields["assignees"] = json!([login]),
        }
        let created = self.http.write(Method::POST, &format!("{}/issues", self.repo), &fields).await?;
        Issue::read(self.kind, created)?.ok_or_else(|| lacks("issue"))
    }

    /// Returns false if the forge accepts no attachments, or none of this type.
    pub async fn attach(&self, number: u64, name: &str, bytes: &[u8]) -> Result<bool> {
        match self.kind {
            ForgeKind::Gitea => {}
            ForgeKind::Github | ForgeKind::Gitlab => return Ok(false),
        }
        let path = format!("{}/assets?name={}", self.path(number), encode(name));
        let request = Request::upload(&path, "attachment", "file", bytes);
        Ok(self.http.send(&request).await.granted()?.is_some())
    }
}
