//! Redmine. It reports success for a write even if it skipped parts of it, so each write is read back.

mod api;
mod details;
mod escape;
mod filing;
mod filter;
mod notes;
mod textile;
mod wire;

use std::collections::BTreeMap;

use async_trait::async_trait;
use atta_config::mistake;
use atta_config::tracker::Markup;
use atta_text::english;
use atta_wire::Problem;
use serde_json::{Value, json};
use url::Url;

use self::api::Api;
use self::wire::{File, Id, Issue};
use super::common::{MOST_FOUND, missing_key, number, numbered, project, removable, require_filter, token};
use super::marker;
use super::statuses::{Status, Statuses};
use super::{
    Attachment, Blocker, BlockerState, Details, Filter, NewTicket, Note, Settings, Shape, Stage, States, Ticket,
    Tracker,
};
use crate::error::Found;
use crate::http::{Method, encode};
use crate::{Environment, Error, Pace, Result};

pub struct Redmine {
    api: Api,
    /// The site's markup is Textile. The API does not say so, which is why it is configured.
    textile: bool,
    filter: Filter,
    states: States,
}

/// The empty line keeps the marker out of the first paragraph.
fn mark(key: &str, text: &str) -> String {
    marker::mark(key, &format!("\n{text}"))
}

/// Redmine stores line ends as CRLF.
fn unmark(text: &Option<String>, ours: bool) -> (Option<String>, String) {
    let text = text.as_deref().unwrap_or_default().replace("\r\n", "\n");
    match marker::unmark(&text) {
        (Some(key), rest) if ours => (Some(key.into()), rest.strip_prefix('\n').unwrap_or(rest).into()),
        _ => (None, text),
    }
}

impl Redmine {
    pub fn from_config(settings: &Settings, environment: Environment) -> Result<Self, Problem> {
        let Settings { filter, states, .. } = settings.clone();
        if filter.fields.contains_key("query_id") && filter.fields.len() > 1 {
            return Err(mistake(english!("tracker.redmine_query_with_fields")));
        }
        let url = settings.url.as_ref().ok_or_else(|| missing_key("url"))?;
        let (project, key) = (project(settings)?, token(settings, environment)?);
        let throttle = (environment.throttle)(&key, Pace::default());
        let api = Api::new(&url.0, project, key, throttle).map_err(mistake)?;
        Ok(Self { api, textile: settings.markup == Some(Markup::Textile), filter, states })
    }

    async fn statuses(&self) -> Result<Statuses> {
        let all: Vec<wire::Status> = self.api.get("/issue_statuses.json", "issue_statuses").await?;
        let read = |one: wire::Status| Status { id: one.id.to_string(), name: one.name, closed: one.is_closed };
        Ok(Statuses::new(all.into_iter().map(read).collect(), &self.states))
    }

    fn markup(&self, markdown: &str) -> String {
        if self.textile { textile::from_markdown(markdown) } else { escape::macros_in_markdown(markdown) }
    }

    async fn read(&self, issues: &[Issue]) -> Result<Vec<Ticket>> {
        let (statuses, root, mut tickets) = (self.statuses().await?, &self.api.root, Vec::new());
        // `content_url` is not used: behind a proxy it names a host that must not get the key.
        let attachment = |file: &File| Attachment {
            name: file.filename.clone(),
            url: format!("{root}/attachments/download/{}/{}", file.id, encode(&file.filename)),
            bytes: file.filesize,
        };
        for issue in issues {
            let assignee = self.api.login(issue.assigned_to.as_ref()).await?;
            tickets.push(Ticket {
                url: format!("{root}/issues/{}", issue.id),
                id: issue.id.to_string(),
                title: issue.subject.clone(),
                body: match unmark(&issue.description, true) {
                    (Some(_), own) => escape::undo(&own, self.textile),
                    (None, typed) => typed,
                },
                author: self.api.login(issue.author.as_ref()).await?,
                assignees: Some(assignee).into_iter().filter(|login| !login.is_empty()).collect(),
                labels: issue.category.iter().map(|category| category.name.clone()).collect(),
                stage: statuses.stage(&issue.status.name),
                status: issue.status.name.clone(),
                parent: issue.parent_id().map(|id| id.to_string()),
                private: issue.is_private,
                attachments: issue.attachments.iter().map(attachment).collect(),
            });
        }
        Ok(tickets)
    }

    /// Searches all projects, because a subtask may be in another one.
    async fn subtasks(&self, parents: &[u64]) -> Result<Vec<Issue>> {
        let ids = parents.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
        let path = format!("/issues.json?parent_id={ids}&status_id=*&sort=id&include=attachments");
        let mut issues: Vec<Issue> = self.api.pages(&path, "issues").await?;
        issues.retain(|issue| parents.iter().any(|parent| issue.parent_id() == Some(*parent)));
        Ok(issues)
    }

    /// A blocker may be in any project of the site.
    async fn blocker(&self, number: u64) -> Result<Blocker> {
        let issue = self.api.get(&format!("/issues/{number}.json"), "issue").await?;
        Ok(Blocker::of(format!("#{number}"), self.read(&[issue]).await?.remove(0)))
    }

    async fn update(&self, number: u64, fields: Value) -> Result<()> {
        self.api.http.write(Method::PUT, &format!("/issues/{number}.json"), &json!({ "issue": fields })).await.map(drop)
    }
}

#[async_trait]
impl Tracker for Redmine {
    fn id_of(&self, url_or_id: &str) -> Option<String> {
        let in_url = || {
            let (root, url) = (Url::parse(&self.api.root).ok()?, Url::parse(url_or_id.trim()).ok()?);
            let path = url.path().strip_prefix(root.path().trim_end_matches('/'))?.strip_prefix("/issues/")?;
            number(path.trim_end_matches('/')).filter(|_| (root.host(), root.port()) == (url.host(), url.port()))
        };
        number(url_or_id).or_else(in_url).map(|number| number.to_string())
    }

    async fn me(&self) -> Result<String> {
        Ok(self.api.me().await?.login.clone())
    }

    async fn check(&self) -> Result<()> {
        self.matching().await?;
        self.statuses().await?.check()
    }

    async fn missing_permissions(&self) -> Result<Vec<String>> {
        let me = self.api.me().await?;
        let granted = self.api.permissions(&me.login).await?;
        let needed = ["edit_issues", "add_issue_notes", "add_issues"].into_iter();
        let missing = needed.filter(|name| !me.admin && !granted.iter().any(|own| own == name));
        Ok(missing.map(|name| english!("tracker.redmine_no_permission", name)).collect())
    }

    async fn list(&self) -> Result<Vec<Ticket>> {
        require_filter(&self.filter)?;
        self.read(&self.matching().await?).await
    }

    async fn shape(&self) -> Result<Shape> {
        let issues = self.matching().await?;
        let mut used = issues.iter().any(|issue| issue.parent.is_some());
        for some in issues.iter().map(|issue| issue.id).collect::<Vec<_>>().chunks(100) {
            used = used || !self.subtasks(some).await?.is_empty();
        }
        Ok(Shape::of(used))
    }

    async fn ticket(&self, id: &str) -> Result<Ticket> {
        Ok(self.read(&[self.api.issue(numbered(id)?, "attachments").await?]).await?.remove(0))
    }

    async fn details(&self, id: &str) -> Result<Details> {
        let issue = self.api.whole_issue(numbered(id)?, "relations").await?;
        let versions = self.api.http.get(&format!("{}/versions.json", self.api.path)).await.granted()?;
        Ok(details::read(&issue, &versions.unwrap_or_default()["versions"]))
    }

    async fn add_picture(&self, id: &str, name: &str, bytes: &[u8]) -> Result<Option<String>> {
        let stored = self.write_note(numbered(id)?, &[], "picture", "", Some((name, bytes))).await;
        Ok(stored.granted()?.map(|()| name.to_owned()))
    }

    async fn children(&self, id: &str) -> Result<Vec<Ticket>> {
        let parent = self.api.issue(numbered(id)?, "").await?.id;
        self.read(&self.subtasks(&[parent]).await?).await
    }

    async fn linked_blockers(&self, id: &str) -> Result<Vec<Blocker>> {
        let (issue, mut blockers) = (self.api.issue(numbered(id)?, "relations").await?, Vec::new());
        for relation in issue.relations.iter().filter(|relation| relation.holds_up(issue.id)) {
            let unseen = || Blocker::outside(format!("#{}", relation.issue_id), BlockerState::Unknown);
            blockers.push(self.blocker(relation.issue_id).await.granted()?.unwrap_or_else(unseen));
        }
        Ok(blockers)
    }

    async fn look_up(&self, _: &str, reference: &str) -> Result<Option<Blocker>> {
        let Some(id) = self.id_of(reference) else { return Ok(None) };
        self.blocker(numbered(&id)?).await.map(Some)
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> Result<()> {
        let (number, statuses) = (numbered(id)?, self.statuses().await?);
        let status = async || self.api.issue(number, "").await.map(|issue| issue.status.name);
        if statuses.is_at(&status().await?, stage)? {
            return Ok(());
        }
        let target = statuses.target(stage)?;
        self.update(number, json!({ "status_id": target.id })).await?;
        match status().await? {
            now if now == target.name => Ok(()),
            now => Err(Error::Refused(english!(
                "tracker.redmine_did_not_move",
                number,
                now = format!("{now:?}"),
                target = format!("{:?}", target.name)
            ))),
        }
    }

    async fn notes(&self, id: &str) -> Result<Vec<Note>> {
        let (me, issue) = (self.api.me().await?, self.api.issue(numbered(id)?, "journals").await?);
        let mut journals: Vec<_> =
            issue.journals.iter().filter(|one| one.notes.as_ref().is_some_and(|text| !text.is_empty())).collect();
        journals.sort_by_key(|journal| journal.id);
        let mut notes = Vec::new();
        for journal in journals {
            let (key, body) = unmark(&journal.notes, me.is(journal.user.as_ref()));
            let (author, private) = (self.api.login(journal.user.as_ref()).await?, journal.private_notes);
            let foreign_key = marker::unmark(&body).0.filter(|_| key.is_none()).map(Into::into);
            notes.push(Note { id: journal.id.to_string(), author, body, key, foreign_key, private, written_by: None });
        }
        Ok(notes)
    }

    async fn note(&self, id: &str, key: &str, markdown: &str, file: Option<(&str, &[u8])>) -> Result<()> {
        self.write_note(numbered(id)?, &self.notes(id).await?, key, markdown, file).await
    }

    async fn side_effects(&self, id: &str, key: &str, file: &str) -> Result<Vec<String>> {
        let journals = self.own_journals(numbered(id)?, key, Some(file)).await?;
        let details = journals.iter().flat_map(|journal| &journal.details);
        Ok(details.filter(|detail| !detail.is_attachment()).map(|detail| detail.name.clone()).collect())
    }

    async fn fields(&self, id: &str) -> Result<BTreeMap<String, String>> {
        let issue = self.api.whole_issue(numbered(id)?, "").await?;
        let fields = issue.as_object().into_iter().flatten().filter(|(name, _)| *name != "updated_on");
        Ok(fields.map(|(name, value)| (name.clone(), value.to_string())).collect())
    }

    async fn people(&self, id: &str) -> Result<Vec<String>> {
        let (issue, mut names) = (self.api.issue(numbered(id)?, "journals,watchers").await?, Vec::new());
        let commenters = issue.journals.iter().flat_map(|journal| &journal.user);
        for user in commenters.chain(&issue.watchers).chain(&issue.author).chain(&issue.assigned_to) {
            names.extend([user.name.clone()].into_iter().chain(self.api.visible_login(user).await?));
        }
        Ok(names)
    }

    async fn rewrite_note(&self, id: &str, (note, _): (&str, &str), key: &str, markdown: &str) -> Result<bool> {
        super::marker::check_key(key)?;
        let text = mark(key, crate::cut(&self.markup(markdown), super::marker::LONGEST));
        Ok(self.set_note_text(note, &text).await? && super::marker::has(&self.notes(id).await?, key))
    }

    async fn remove_note(&self, id: &str, note: &str) -> Result<bool> {
        let me = self.me().await?;
        if !removable(&self.notes(id).await?, note, &me)? {
            return Ok(true);
        }
        let taken = self.set_note_text(note, "").await?;
        Ok(taken && !removable(&self.notes(id).await?, note, &me)?)
    }

    async fn may_order(&self, author: &str) -> Result<bool> {
        self.api.may_edit(author).await
    }

    async fn create(&self, new: &NewTicket) -> Result<Ticket> {
        marker::check_key(&new.key)?;
        let parent = new.parent.as_deref().map(numbered).transpose()?;
        let issue = self.file_once(new, parent).await?;
        if parent.is_some() && issue.parent_id() != parent {
            return Err(Error::Forbidden(english!("tracker.redmine_not_subtask", issue = issue.id)));
        }
        Ok(self.read(&[issue]).await?.remove(0))
    }

    async fn search(&self, words: &str) -> Result<Vec<Ticket>> {
        let path = format!(
            "{}/search.json?q={}&issues=1&limit={MOST_FOUND}",
            self.api.path,
            encode(words.replace('#', " ").trim())
        );
        let mut issues = Vec::new();
        for result in self.api.get::<Vec<Id>>(&path, "results").await? {
            issues.extend(self.api.issue(result.id, "attachments").await.found()?);
        }
        self.read(&issues).await
    }

    async fn download(&self, _: &str, attachment: &Attachment) -> Result<Vec<u8>> {
        attachment.check_size()?;
        attachment.received(self.api.http.download(&attachment.url).await?)
    }
}
