//! The issues of GitHub, GitLab and Gitea.

mod api;
mod blockers;
mod body;
mod details;
mod family;
mod stages;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use atta_config::mistake;
use atta_text::english;
use atta_wire::Problem;

use self::api::Api;
use self::stages::Stages;
use self::wire::{Features, Issue};
use super::common::{
    MOST_FOUND, missing_key, number, numbered, project, removable, require_filter, same, token, unknown,
};
use super::marker::{self, LONGEST, mark, unmark};
use super::{Attachment, Blocker, Details, Filter, NewTicket, Note, Settings, Shape, Stage, Ticket, Tracker};
use crate::forge::{self, Credential, Forge, ForgeKind, Topic};
use crate::http::{Client, encode};
use crate::{Environment, Error, LocalThrottle, Result, cut};

const RECENT: Option<usize> = Some(200);
const JUST_FILED: Option<usize> = Some(50);

/// Finds the repository that has the issues. What `[tracker]` leaves out comes from `[forge]`, if that is the same server.
fn repository(
    kind: ForgeKind,
    own: &Settings,
    table: Option<&atta_config::Forge>,
    environment: Environment,
) -> Result<forge::Settings, Problem> {
    if let Some(table) =
        table.filter(|table| own.kind.is_none() || (own.is_issues_of(table) && own.token_env().is_none()))
    {
        return forge::Settings::from_config(table, environment);
    }
    let table = table.filter(|table| own.is_on_server_of(table));
    let url =
        own.url.as_ref().map(|url| url.0.as_str()).or(table.and_then(atta_config::Forge::url)).or(kind.public_url());
    Ok(forge::Settings {
        kind,
        url: url.ok_or_else(|| missing_key("url"))?.to_owned(),
        api_url: own.api_url.clone().map(|url| url.0),
        repo: project(own).or_else(|missing| table.map(atta_config::Forge::repo).ok_or(missing))?.to_owned(),
        credential: match table.filter(|_| own.token_env().is_none()) {
            Some(table) => forge::Settings::from_config(table, environment)?.credential,
            None => Credential::Token(token(own, environment)?),
        },
    })
}

pub struct Issues {
    forge: Arc<dyn Forge>,
    api: Api,
    /// Downloads uploads if the API has its own host. This client has no credential.
    web: Client,
    settings: forge::Settings,
    filter: Filter,
    stages: Stages,
}

impl Issues {
    pub fn from_config(
        kind: ForgeKind,
        own: &Settings,
        table: Option<&atta_config::Forge>,
        environment: Environment,
    ) -> Result<Self, Problem> {
        let (settings, filter) = (repository(kind, own, table, environment)?, own.effective_filter());
        if !filter.fields.is_empty() {
            return Err(mistake(english!("tracker.issues_have_no_fields")));
        }
        let throttle = settings.throttle(environment);
        let (forge, http) = forge::connect_with_client(&settings, throttle.clone()).map_err(mistake)?;
        let (api, web) =
            (Api::new(http, &settings), Client::new("the forge", settings.root(), throttle).map_err(mistake)?);
        Ok(Self { forge, api, web, settings, stages: Stages::new(own.states.clone(), filter.labels.clone()), filter })
    }

    fn read(&self, issue: &Issue, parent: Option<u64>) -> Ticket {
        let ((status, stage), body) = (self.stages.read(issue), unmark(&issue.body).1);
        Ticket {
            id: issue.number.to_string(),
            url: issue.url.clone(),
            title: issue.title.clone(),
            body: body.into(),
            author: issue.author.clone(),
            assignees: issue.assignees.clone(),
            labels: issue.labels.iter().map(|label| label.name.clone()).collect(),
            status,
            stage,
            parent: parent.or(issue.parent).map(|parent| parent.to_string()),
            private: issue.private,
            attachments: self.files(&issue.assets, body),
        }
    }

    async fn assignee(&self) -> Result<Option<String>> {
        match &self.filter.assignee {
            Some(name) if same(name, "me") => self.me().await.map(Some),
            name => Ok(name.as_ref().map(|name| name.trim().trim_start_matches('@').into())),
        }
    }

    async fn matches(&self, issue: &Issue) -> Result<bool> {
        let assigned = |name: String| issue.assignees.iter().any(|login| same(login, &name));
        Ok(self.filter.labels.iter().all(|name| issue.has_label(name)) && self.assignee().await?.is_none_or(assigned))
    }

    /// Lists the open issues that match the filter, oldest first. The flag is true for one that has children.
    async fn matching(&self) -> Result<Vec<(Ticket, bool)>> {
        // Other forges need the list of all open issues, because any of them may name a matching issue as its child.
        let mut query = String::new();
        if self.api.has_sub_issues() {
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
                chosen.insert(issue.number, issue);
            }
        }
        let parents = self.parents(&open, |child| chosen.contains_key(&child)).await?;
        let is_parent = |issue: &Issue| issue.sub_issues > Some(0) || !self.tasks(issue).is_empty();
        Ok(chosen
            .iter()
            .map(|(number, issue)| (self.read(issue, parents.get(number).copied()), is_parent(issue)))
            .collect())
    }

    async fn file(&self, new: &NewTicket) -> Result<Issue> {
        let filtered = |name: &&str| self.filter.labels.iter().any(|label| same(label, name));
        let mut labels: Vec<_> = self.stages.of(Stage::Todo).take(1).filter(|name| !filtered(name)).collect();
        labels.extend(self.filter.labels.iter().filter(|_| new.matches_filter).map(String::as_str));
        let assignee = if new.matches_filter { self.assignee().await? } else { None };
        let issue =
            self.api.create(&new.title, &mark(&new.key, cut(&new.body, LONGEST)), &labels, assignee.as_deref()).await?;
        if new.matches_filter && !self.matches(&issue).await? {
            let number = issue.number;
            return Err(Error::Forbidden(english!("tracker.labels_dropped", number)));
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
        let features: Features = self.api.http.get_as(&self.api.repo).await?;
        if features.has_issues == Some(false) || features.issues_enabled == Some(false) {
            return Err(Error::Refused(english!("tracker.issues_off", repo = self.settings.repo)));
        }
        // atta creates the labels of later stages itself. These must exist already, because people set them.
        let labels = self.api.labels().await?;
        let missing = self.stages.of(Stage::Todo).find(|name| !labels.iter().any(|label| same(&label.name, name)));
        missing.map_or(Ok(()), |name| Err(unknown("label", name, labels.iter().map(|label| label.name.as_str()))))
    }

    /// No forge files an issue without a title. Comments and labels need the same permission.
    async fn missing_permissions(&self) -> Result<Vec<String>> {
        let (path, invalid) = (format!("{}/issues", self.api.repo), serde_json::json!({ "title": "" }));
        let cause = self.api.http.forbids(crate::http::Method::POST, &path, &invalid).await?;
        Ok(Vec::from_iter(
            cause.map(|cause| english!("tracker.may_not_write", kind = <&str>::from(self.api.kind), cause)),
        ))
    }

    async fn list(&self) -> Result<Vec<Ticket>> {
        require_filter(&self.filter)?;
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
        let open = if self.api.has_sub_issues() { Vec::new() } else { self.api.issues(true, "", RECENT).await? };
        Ok(self.read(&issue, self.parents(&open, |child| child == number).await?.remove(&number)))
    }

    async fn details(&self, id: &str) -> Result<Details> {
        self.details_of(numbered(id)?).await
    }

    async fn add_picture(&self, id: &str, name: &str, bytes: &[u8]) -> Result<Option<String>> {
        self.forge.add_picture(Topic::Issue(numbered(id)?), name, bytes).await
    }

    async fn children(&self, id: &str) -> Result<Vec<Ticket>> {
        let parent = numbered(id)?;
        let children = self.children_of(&self.api.issue(parent).await?).await?;
        Ok(children.iter().map(|child| self.read(child, Some(parent))).collect())
    }

    async fn linked_blockers(&self, id: &str) -> Result<Vec<Blocker>> {
        self.linked(numbered(id)?).await
    }

    async fn look_up(&self, _: &str, reference: &str) -> Result<Option<Blocker>> {
        self.named(reference).await
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> Result<()> {
        self.stages.set(&self.api, numbered(id)?, stage).await
    }

    async fn notes(&self, id: &str) -> Result<Vec<Note>> {
        let (me, notes) = (self.me().await?, self.api.notes(numbered(id)?).await?);
        let read = |wire::Note { id, author, body, private, .. }| {
            let foreign_key = unmark(&body).0.filter(|_| author != me).map(Into::into);
            let (key, body) = if author == me { unmark(&body) } else { (None, body.as_str()) };
            let (id, key) = (id.to_string(), key.map(Into::into));
            Note { id, author, body: body.into(), key, foreign_key, private, written_by: None }
        };
        Ok(notes.into_iter().map(read).collect())
    }

    async fn note(&self, id: &str, key: &str, markdown: &str, mut file: Option<(&str, &[u8])>) -> Result<()> {
        marker::check_key(key)?;
        let (number, written) = (numbered(id)?, self.notes(id).await?);
        if let Some((name, bytes)) = file {
            let issue = self.api.issue(number).await?;
            let there = issue.assets.iter().any(|asset| asset.name == name && asset.size == bytes.len() as u64);
            if there || self.api.attach(number, name, bytes).await? {
                file = None;
            }
        }
        for (key, text) in marker::unwritten(&written, key, markdown, file)? {
            self.forge.comment(Topic::Issue(number), &mark(&key, &text)).await?;
        }
        Ok(())
    }

    async fn rewrite_note(&self, id: &str, (note, _): (&str, &str), key: &str, markdown: &str) -> Result<bool> {
        marker::check_key(key)?;
        self.forge.edit_comment(Topic::Issue(numbered(id)?), note, &mark(key, cut(markdown, LONGEST))).await?;
        Ok(true)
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

    /// Only an installed app has such a login, and it is no collaborator.
    async fn may_claim(&self, author: &str) -> Result<bool> {
        Ok(author.ends_with("[bot]") || self.may_order(author).await?)
    }

    async fn create(&self, new: &NewTicket) -> Result<Ticket> {
        marker::check_key(&new.key)?;
        let (me, parent) = (self.me().await?, new.parent.as_deref().map(numbered).transpose()?);
        let ours = |issue: &Issue| issue.author == me && unmark(&issue.body).0 == Some(&new.key);
        if let Some(parent) = parent
            && let Some(child) = self.children_of(&self.api.issue(parent).await?).await?.into_iter().find(ours)
        {
            return Ok(self.read(&child, Some(parent)));
        }
        // This also finds a child that was created but not yet linked to its parent.
        let issue = match self.api.issues(false, "", RECENT).await?.into_iter().rfind(ours) {
            Some(issue) => issue,
            None => {
                // A worker that timed out may have created the same issue. Both workers keep the oldest and close the
                // others.
                let filed = self.file(new).await?;
                let mut alike = self.api.issues(false, "", JUST_FILED).await?;
                alike.retain(ours);
                // An issue appears twice if a newer one pushed it to the next page between two requests.
                alike.sort_by_key(|issue| std::cmp::Reverse(issue.number));
                alike.dedup_by_key(|issue| issue.number);
                let oldest = alike.pop();
                for duplicate in &alike {
                    let number = duplicate.number;
                    if let Err(error) = self.api.set_closed(number, Some("not_planned")).await
                        && !self.api.issue(number).await?.closed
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
        Ok(self.read(&issue, parent))
    }

    async fn search(&self, words: &str) -> Result<Vec<Ticket>> {
        let found = if words.trim().is_empty() { Vec::new() } else { self.api.search(words).await? };
        Ok(found.iter().take(MOST_FOUND).map(|issue| self.read(issue, None)).collect())
    }

    async fn download(&self, id: &str, attachment: &Attachment) -> Result<Vec<u8>> {
        attachment.check_size()?;
        if self.api.kind == ForgeKind::Github && self.web.owns(&attachment.url) {
            let find = |html: String| body::signed_image(&self.settings, &html, &attachment.url);
            let signed = match find(self.api.rendered_body(numbered(id)?).await?) {
                None => find(self.api.rendered_comments(numbered(id)?).await?),
                signed => signed,
            };
            if let Some(signed) = signed {
                let storage = Client::new("GitHub's storage", &signed, Arc::new(LocalThrottle::default()))?;
                return storage.secret_url().download(&signed).await;
            }
        }
        let http = if self.api.http.owns(&attachment.url) { &self.api.http } else { &self.web };
        attachment.received(http.download(&attachment.url).await?)
    }
}
