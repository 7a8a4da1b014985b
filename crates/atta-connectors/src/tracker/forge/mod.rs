//! The issues of GitHub, GitLab and Gitea.

mod api;
mod body;
mod family;
mod stages;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use self::api::{Api, label_name};
use self::stages::{Stages, has_label};
use super::marker::{self, LONGEST, mark, unmark};
use super::{Attachment, Filter, MOST_FOUND, NewTicket, Note, Shape, Stage, States, Ticket, Tracker};
use super::{number, numbered, removable, same, unknown};
use crate::forge::{self, Forge, Kind, Topic};
use crate::http::{Client, encode};
use crate::json::Lenient;
use crate::{Error, Result, Throttle, cut};

const RECENT: Option<usize> = Some(200);
const JUST_FILED: Option<usize> = Some(50);

pub struct Issues {
    forge: Arc<dyn Forge>,
    api: Api,
    /// For uploads, where the API has a host of its own. It has no credential.
    web: Client,
    settings: forge::Settings,
    filter: Filter,
    stages: Stages,
}

impl Issues {
    pub fn new(settings: forge::Settings, filter: Filter, states: States, throttle: Arc<dyn Throttle>) -> Result<Self> {
        if !filter.fields.is_empty() {
            return Err(Error::Refused(
                "a forge's issues are filtered by labels and assignee, and have no fields".into(),
            ));
        }
        let (forge, http) = forge::connect_with_client(&settings, throttle.clone())?;
        let (api, web) = (Api::new(http, &settings), Client::new("the forge", settings.root(), throttle)?);
        Ok(Self { forge, api, web, settings, stages: Stages::new(states, filter.labels.clone()), filter })
    }

    fn login<'a>(&self, user: &'a Value) -> &'a str {
        user[if self.api.kind == Kind::Gitlab { "username" } else { "login" }].text()
    }

    fn author<'a>(&self, written: &'a Value) -> &'a str {
        self.login(&written[if self.api.kind == Kind::Gitlab { "author" } else { "user" }])
    }

    fn body<'a>(&self, issue: &'a Value) -> &'a str {
        issue[self.api.body_field()].text()
    }

    fn read(&self, issue: &Value, parent: Option<u64>) -> Result<Ticket> {
        let ((status, stage), body) = (self.stages.read(issue), unmark(self.body(issue)).1);
        let assets = issue["assets"].items().iter().map(|asset| Attachment {
            name: asset["name"].text().into(),
            url: format!("{}/attachments/{}", self.settings.root(), encode(asset["uuid"].text())),
            bytes: asset["size"].as_u64().unwrap_or_default(),
        });
        Ok(Ticket {
            id: self.api.number(issue)?.to_string(),
            url: issue["html_url"].some().or(issue["web_url"].some()).unwrap_or_default(),
            title: issue["title"].text().into(),
            body: body.into(),
            author: self.author(issue).into(),
            assignees: issue["assignees"].items().iter().map(|user| self.login(user).into()).collect(),
            status,
            stage,
            parent: parent.or(family::github_parent(issue)).map(|parent| parent.to_string()),
            private: issue["confidential"] == true,
            attachments: assets.chain(body::uploads(&self.settings, body)).collect(),
        })
    }

    async fn assignee(&self) -> Result<Option<String>> {
        match &self.filter.assignee {
            Some(name) if same(name, "me") => self.me().await.map(Some),
            name => Ok(name.as_ref().map(|name| name.trim().trim_start_matches('@').into())),
        }
    }

    async fn matches(&self, issue: &Value) -> Result<bool> {
        let assigned = |name: String| issue["assignees"].items().iter().any(|user| same(self.login(user), &name));
        Ok(self.filter.labels.iter().all(|name| has_label(issue, name)) && self.assignee().await?.is_none_or(assigned))
    }

    /// The open ones that match, oldest first, each with whether it has children.
    async fn matching(&self) -> Result<Vec<(Ticket, bool)>> {
        // Elsewhere every open issue is needed, since any may list one of ours as its child.
        let mut query = String::new();
        if self.api.kind == Kind::Github {
            query.extend(
                self.filter
                    .labels
                    .iter()
                    .find(|name| !name.contains(','))
                    .map(|name| format!("&labels={}", encode(name))),
            );
            query.extend(self.assignee().await?.map(|name| format!("&assignee={}", encode(&name))));
        }
        let (open, mut chosen) = (self.api.issues(true, &query, None).await?, std::collections::BTreeMap::new());
        for issue in &open {
            if self.matches(issue).await? {
                chosen.insert(self.api.number(issue)?, issue);
            }
        }
        let parents = self.parents(&open, |child| chosen.contains_key(&child)).await?;
        let is_parent =
            |issue: &Value| issue["sub_issues_summary"]["total"].as_u64() > Some(0) || !self.tasks(issue).is_empty();
        chosen
            .iter()
            .map(|(number, issue)| Ok((self.read(issue, parents.get(number).copied())?, is_parent(issue))))
            .collect()
    }

    async fn file(&self, new: &NewTicket) -> Result<Value> {
        let filtered = |name: &&str| self.filter.labels.iter().any(|label| same(label, name));
        let mut labels: Vec<_> = self.stages.of(Stage::Todo).take(1).filter(|name| !filtered(name)).collect();
        labels.extend(self.filter.labels.iter().filter(|_| new.matches_filter).map(String::as_str));
        let assignee = if new.matches_filter { self.assignee().await? } else { None };
        let issue =
            self.api.create(&new.title, &mark(&new.key, cut(&new.body, LONGEST)), &labels, assignee.as_deref()).await?;
        if new.matches_filter && !self.matches(&issue).await? {
            let number = self.api.number(&issue)?;
            return Err(Error::Forbidden(format!(
                "#{number} was filed, but the forge dropped its labels or its assignee"
            )));
        }
        Ok(issue)
    }
}

#[async_trait]
impl Tracker for Issues {
    fn id_of(&self, url_or_id: &str) -> Option<String> {
        number(url_or_id).or_else(|| body::reference(&self.settings, url_or_id.trim())).map(|number| number.to_string())
    }

    async fn me(&self) -> Result<String> {
        self.forge.me().await
    }

    async fn check(&self) -> Result<()> {
        self.me().await?;
        let repo = self.api.http.get(&self.api.repo).await?;
        if repo["has_issues"] == false || repo["issues_enabled"] == false {
            return Err(Error::Refused(format!("issues are switched off in {}", self.settings.repo)));
        }
        // We create the later stages' labels, but people must be able to give these.
        let labels = self.api.labels().await?;
        let missing =
            self.stages.of(Stage::Todo).find(|name| !labels.iter().any(|label| same(label_name(label), name)));
        missing.map_or(Ok(()), |name| Err(unknown("label", name, labels.iter().map(label_name))))
    }

    async fn list(&self) -> Result<Vec<Ticket>> {
        self.filter.require()?;
        Ok(self
            .matching()
            .await?
            .into_iter()
            .map(|(ticket, _)| ticket)
            .filter(|ticket| ticket.stage.is_listed())
            .collect())
    }

    async fn shape(&self) -> Result<Shape> {
        Ok(Shape::of(self.matching().await?.iter().any(|(ticket, is_parent)| *is_parent || ticket.parent.is_some())))
    }

    async fn ticket(&self, id: &str) -> Result<Ticket> {
        let number = numbered(id)?;
        let issue = self.api.issue(number).await?;
        let open = if self.api.kind == Kind::Github { Vec::new() } else { self.api.issues(true, "", RECENT).await? };
        self.read(&issue, self.parents(&open, |child| child == number).await?.remove(&number))
    }

    async fn children(&self, id: &str) -> Result<Vec<Ticket>> {
        let parent = numbered(id)?;
        self.children_of(&self.api.issue(parent).await?)
            .await?
            .iter()
            .map(|child| self.read(child, Some(parent)))
            .collect()
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> Result<()> {
        self.stages.set(&self.api, numbered(id)?, stage).await
    }

    async fn notes(&self, id: &str) -> Result<Vec<Note>> {
        let list = match self.api.kind {
            Kind::Github => "comments?per_page=100",
            Kind::Gitlab => "notes?order_by=created_at&sort=asc&per_page=100",
            Kind::Gitea => "comments",
        };
        let (me, notes) =
            (self.me().await?, self.api.http.pages(&format!("{}/{list}", self.api.path(numbered(id)?)), "").await?);
        let read = |note: &Value| {
            let (author, text) = (self.author(note), note["body"].text());
            let (key, body) = if author == me { unmark(text) } else { (None, text) };
            let private = note["internal"] == true || note["confidential"] == true;
            Ok(Note {
                id: note.need("id")?,
                author: author.into(),
                body: body.into(),
                key: key.map(Into::into),
                private,
            })
        };
        notes.iter().filter(|note| note["system"] != true).map(read).collect()
    }

    async fn note(&self, id: &str, key: &str, markdown: &str, mut file: Option<(&str, &[u8])>) -> Result<()> {
        marker::check_key(key)?;
        let (number, written) = (numbered(id)?, self.notes(id).await?);
        if let Some((name, bytes)) = file {
            let issue = self.api.issue(number).await?;
            let there =
                issue["assets"].items().iter().any(|asset| asset["name"] == name && asset["size"] == bytes.len());
            if there || self.api.attach(&issue, name, bytes).await? {
                file = None;
            }
        }
        for (key, text) in marker::unwritten(&written, key, markdown, file)? {
            self.forge.comment(Topic::Issue(number), &mark(&key, &text)).await?;
        }
        Ok(())
    }

    async fn remove_note(&self, id: &str, note: &str) -> Result<bool> {
        if removable(&self.notes(id).await?, note, &self.me().await?)? {
            self.forge.delete_comment(Topic::Issue(numbered(id)?), note).await?;
        }
        Ok(true)
    }

    async fn may_order(&self, author: &str) -> Result<bool> {
        self.forge.may_write(author).await
    }

    async fn create(&self, new: &NewTicket) -> Result<Ticket> {
        marker::check_key(&new.key)?;
        let (me, parent) = (self.me().await?, new.parent.as_deref().map(numbered).transpose()?);
        let ours = |issue: &Value| self.author(issue) == me && unmark(self.body(issue)).0 == Some(&new.key);
        if let Some(parent) = parent
            && let Some(child) = self.children_of(&self.api.issue(parent).await?).await?.into_iter().find(ours)
        {
            return self.read(&child, Some(parent));
        }
        // This also finds a child that was filed but not yet linked.
        let issue = match self.api.issues(false, "", RECENT).await?.into_iter().rfind(ours) {
            Some(issue) => issue,
            None => {
                // A worker that was taken for dead may have filed one as well. Both keep the oldest.
                let filed = self.file(new).await?;
                let mut alike = self.api.issues(false, "", JUST_FILED).await?;
                alike.retain(ours);
                // A page repeats what a newer issue has pushed off the one before.
                alike.sort_by_key(|issue| std::cmp::Reverse(self.api.number(issue).ok()));
                alike.dedup_by_key(|issue| self.api.number(issue).ok());
                let oldest = alike.pop();
                for twin in &alike {
                    let number = self.api.number(twin)?;
                    if let Err(error) = self.api.set_closed(number, Some("not_planned")).await
                        && self.api.issue(number).await?["state"] != "closed"
                    {
                        return Err(error);
                    }
                }
                oldest.unwrap_or(filed)
            }
        };
        if let Some(parent) = parent {
            self.adopt(parent, &issue).await?;
        }
        self.read(&issue, parent)
    }

    async fn search(&self, words: &str) -> Result<Vec<Ticket>> {
        let found = if words.trim().is_empty() { Vec::new() } else { self.api.search(words).await? };
        found.iter().take(MOST_FOUND).map(|issue| self.read(issue, None)).collect()
    }

    async fn download(&self, attachment: &Attachment) -> Result<Vec<u8>> {
        attachment.check_size()?;
        let http = if self.api.http.owns(&attachment.url) { &self.api.http } else { &self.web };
        attachment.received(http.download(&attachment.url).await?)
    }
}
