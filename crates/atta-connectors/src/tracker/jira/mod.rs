//! One project of Jira Cloud or Jira Data Center. Both have version 2 of the API, in which text is wiki markup.

mod api;
mod filing;
mod wiki;
mod wire;

use async_trait::async_trait;
use atta_config::mistake;
use atta_text::english;
use atta_wire::Problem;
use serde_json::json;
use url::Url;

use self::api::{Api, MOST_LISTED, path_of, quoted};
use self::wire::{Issue, Transition, User};
use super::common::{
    MOST_FOUND, blocker_by_key, issue_key, key_in_project, missing_key, project_key, removable, require_filter, same,
    token,
};
use super::statuses::{Status, Statuses};
use super::{
    Attachment, Blocker, BlockerState, Details, Filter, NewTicket, Note, Settings, Shape, Stage, States, Ticket,
    Tracker, marker,
};
use crate::error::Found;
use crate::http::{Method, Request, encode};
use crate::json::{Lenient, typed, wrapped};
use crate::{Environment, Error, Pace, Result};

/// Jira takes 32,767 characters in a description or a comment.
const LONGEST: usize = 30_000;
const PERMISSIONS: [&str; 4] = ["ADD_COMMENTS", "TRANSITION_ISSUES", "CREATE_ISSUES", "CREATE_ATTACHMENTS"];

pub struct Jira {
    api: Api,
    /// The site's address for people.
    site: String,
    filter: Filter,
    states: States,
}

impl Jira {
    pub fn from_config(settings: &Settings, environment: Environment) -> Result<Self, Problem> {
        let site = settings.url.as_ref().ok_or_else(|| missing_key("url"))?.0.trim_end_matches('/').to_owned();
        if settings.user.is_none() && settings.api_url.is_none() && site.ends_with(".atlassian.net") {
            return Err(missing_key("user"));
        }
        let (project, token) = (project_key(settings)?, token(settings, environment)?);
        let (root, throttle) =
            (settings.api_url.as_ref().map_or(&site, |url| &url.0), (environment.throttle)(&token, Pace::default()));
        let api = Api::new(root, project, settings.user.as_deref(), &token, throttle).map_err(mistake)?;
        Ok(Self { api, site, filter: settings.filter.clone(), states: settings.states.clone() })
    }

    /// Each issue type has its own workflow, and this has the statuses of all.
    async fn statuses(&self) -> Result<Statuses> {
        let mut all = Vec::from_iter(self.api.types().await?.into_iter().flat_map(|own| own.statuses));
        all.sort_by_key(|status| status.status_category.key != "new");
        let read = |own: wire::Status| {
            (own.id.clone(), Status { closed: own.status_category.key == "done", id: own.id, name: own.name })
        };
        let by_id: indexmap::IndexMap<_, _> = all.into_iter().map(read).collect();
        Ok(Statuses::new(by_id.into_values().collect(), &self.states))
    }

    async fn read(&self, issues: Vec<Issue>) -> Result<Vec<Ticket>> {
        let (statuses, is_cloud, root) = (self.statuses().await?, self.api.is_cloud().await?, &self.api.root);
        // The reply's own address is not used: behind a proxy it names a host that must not get the token.
        let attachment = |file: wire::File| {
            let (id, name) = (encode(&file.id.some().unwrap_or_default()), encode(&file.filename));
            let url = match is_cloud {
                true => format!("{root}/rest/api/2/attachment/content/{id}"),
                false => format!("{root}/secure/attachment/{id}/{name}"),
            };
            Attachment { name: file.filename, url, bytes: file.size }
        };
        let ticket = |Issue { key, fields }: Issue| {
            let is_unwanted = fields.resolution.is_some_and(|own| statuses.stage(&own.name) == Stage::Dropped);
            let stage = match (statuses.stage(&fields.status.name), fields.status.status_category.key == "done") {
                (_, true) if is_unwanted => Stage::Dropped,
                // An issue of another project may have a status that this one lacks.
                (Stage::Other, true) => Stage::Merged,
                (stage, _) => stage,
            };
            let text = fields.description.unwrap_or_default().replace("\r\n", "\n");
            Ticket {
                url: format!("{}/browse/{key}", self.site),
                id: key,
                title: fields.summary,
                body: wiki::to_markdown(marker::unsign(&text).1),
                author: fields.reporter.or(fields.creator).as_ref().map(User::id).unwrap_or_default(),
                assignees: fields.assignee.iter().map(User::id).collect(),
                labels: fields.labels,
                status: fields.status.name,
                stage,
                parent: fields.parent.map(|parent| parent.key),
                private: fields.security.is_some(),
                attachments: fields.attachment.into_iter().map(attachment).collect(),
            }
        };
        Ok(issues.into_iter().map(ticket).collect())
    }

    async fn matching(&self) -> Result<Vec<Issue>> {
        let statuses = self.statuses().await?;
        statuses.check_names()?;
        let listed = Vec::from_iter(statuses.listed().map(|status| status.id.as_str())).join(", ");
        let jql = format!("{} AND status in ({listed}) ORDER BY created ASC", self.conditions().await?);
        self.api.search(&jql, MOST_LISTED).await
    }

    /// A search finds an epic's issues too, but it may not have the newest subtasks yet.
    async fn below(&self, id: &str) -> Result<Vec<Issue>> {
        let (parent, mut children) = (self.api.issue(id).await?, Vec::new());
        let mut found =
            self.api.search(&format!("parent = {} ORDER BY created ASC", quoted(&parent.key)), MOST_LISTED).await?;
        for subtask in &parent.fields.subtasks {
            children.push(match found.iter().position(|issue| issue.key == subtask.key) {
                Some(place) => found.remove(place),
                None => self.api.issue(&subtask.key).await?,
            });
        }
        Ok(children.into_iter().chain(found).collect())
    }

    /// Returns the key in a text or an address, whichever project it is of.
    fn key_of(&self, text: &str) -> Option<String> {
        let in_url = || {
            let (site, url) = (Url::parse(&self.site).ok()?, Url::parse(text.trim()).ok()?);
            let selected = url.query_pairs().find(|(name, _)| name == "selectedIssue").map(|(_, key)| key.into_owned());
            let key = selected.or_else(|| Some(url.path().trim_end_matches('/').rsplit_once('/')?.1.to_owned()))?;
            issue_key(&key).filter(|_| site.origin() == url.origin())
        };
        issue_key(text).or_else(in_url).map(|(_, key)| key)
    }

    async fn blocker(&self, key: String) -> Result<Option<Blocker>> {
        let found = self.ticket(&key).await.granted()?;
        Ok(blocker_by_key(&self.api.project, key, found))
    }
}

#[async_trait]
impl Tracker for Jira {
    fn id_of(&self, url_or_id: &str) -> Option<String> {
        key_in_project(&self.api.project, &self.key_of(url_or_id).unwrap_or(url_or_id.to_owned()))
    }

    async fn me(&self) -> Result<String> {
        Ok(self.api.me().await?.id())
    }

    async fn check(&self) -> Result<()> {
        self.api.http.get("/myself").await?;
        self.statuses().await?.check()?;
        self.api.search(&self.conditions().await?, 1).await.map(drop)
    }

    async fn missing_permissions(&self) -> Result<Vec<String>> {
        let named =
            if self.api.is_cloud().await? { format!("&permissions={}", PERMISSIONS.join(",")) } else { String::new() };
        let own = self.api.http.get(&format!("/mypermissions?projectKey={}{named}", self.api.project)).await?;
        let missing = PERMISSIONS.into_iter().filter(|name| own["permissions"][name]["havePermission"] != true);
        // Without this, nobody's comment would count as an order.
        let may_list = self.api.assignable("accountId", &self.me().await?).await.granted()?.is_some();
        let missing = missing.chain((!may_list).then_some("ASSIGN_ISSUES"));
        Ok(missing.map(|name| english!("tracker.jira_no_permission", name)).collect())
    }

    async fn list(&self) -> Result<Vec<Ticket>> {
        require_filter(&self.filter)?;
        let tickets = self.read(self.matching().await?).await?;
        Ok(tickets.into_iter().filter(|ticket| ticket.stage.is_listed()).collect())
    }

    async fn shape(&self) -> Result<Shape> {
        let has_family = |issue: &Issue| issue.fields.parent.is_some() || !issue.fields.subtasks.is_empty();
        Ok(Shape::of(self.matching().await?.iter().any(has_family)))
    }

    async fn ticket(&self, id: &str) -> Result<Ticket> {
        self.api.me().await?;
        Ok(self.read(vec![self.api.issue(id).await?]).await?.remove(0))
    }

    async fn details(&self, id: &str) -> Result<Details> {
        let reply = self.api.http.get(&format!("{}?expand=names", path_of(id)?)).await?;
        let (details, issue) = (wire::details(&reply), typed::<Issue>(reply)?);
        Ok(Details { links: issue.fields.issuelinks.iter().filter_map(wire::Link::seen).collect(), ..details })
    }

    /// Text has people's display names, and on Cloud also their ids.
    async fn people(&self, id: &str) -> Result<Vec<String>> {
        let (fields, comments) = (self.api.issue(id).await?.fields, self.api.comments(id).await?);
        let users = comments.into_iter().map(|comment| comment.author).chain([
            fields.creator,
            fields.reporter,
            fields.assignee,
        ]);
        Ok(users.flatten().flat_map(|user| [user.id(), user.display_name]).collect())
    }

    async fn children(&self, id: &str) -> Result<Vec<Ticket>> {
        self.read(self.below(id).await?).await
    }

    async fn linked_blockers(&self, id: &str) -> Result<Vec<Blocker>> {
        let (links, mut blockers) = (self.api.issue(id).await?.fields.issuelinks, Vec::new());
        for key in Vec::from_iter(links.iter().filter_map(wire::Link::blocker)) {
            blockers.push(self.blocker(key.clone()).await?.unwrap_or(Blocker::outside(key, BlockerState::Unknown)));
        }
        Ok(blockers)
    }

    async fn look_up(&self, _: &str, reference: &str) -> Result<Option<Blocker>> {
        let Some(key) = self.key_of(reference) else { return Ok(None) };
        self.blocker(key).await
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> Result<()> {
        let (statuses, path) = (self.statuses().await?, format!("{}/transitions", path_of(id)?));
        let now = self.api.issue(id).await?.fields.status.name;
        if statuses.is_at(&now, stage)? {
            return Ok(());
        }
        let target = &statuses.target(stage)?.name;
        let ways: Vec<Transition> = wrapped(self.api.http.get(&path).await?, "transitions")?;
        let Some(way) = ways.iter().find(|way| same(&way.to.name, target)) else {
            let others = format!("{:?}", Vec::from_iter(ways.iter().map(|way| &way.to.name)));
            return Err(Error::Refused(english!("tracker.jira_no_transition", key = id, now, others, target)));
        };
        self.api.http.write(Method::POST, &path, &json!({ "transition": { "id": way.id } })).await?;
        let now = self.api.issue(id).await?.fields.status.name;
        same(&now, target)
            .then_some(())
            .ok_or_else(|| Error::Refused(english!("tracker.did_not_move", key = id, now, target)))
    }

    async fn notes(&self, id: &str) -> Result<Vec<Note>> {
        let me = self.me().await?;
        let read = |comment: wire::Comment| {
            let (author, private) = (comment.author.as_ref().map(User::id).unwrap_or_default(), comment.is_private());
            let note = marker::signed_note(comment.id, author, &me, &comment.body.replace("\r\n", "\n"), private);
            Note { body: wiki::to_markdown(&note.body), ..note }
        };
        Ok(self.api.comments(id).await?.into_iter().map(read).collect())
    }

    async fn note(&self, id: &str, key: &str, markdown: &str, mut file: Option<(&str, &[u8])>) -> Result<()> {
        marker::check_key(key)?;
        let written = self.notes(id).await?;
        if let Some((name, bytes)) = file
            && self.api.attach(id, name, bytes).await.granted()?.is_some()
        {
            file = None;
        }
        let as_text = file.and_then(|(name, bytes)| Some((name, wiki::from_markdown(str::from_utf8(bytes).ok()?))));
        let file = as_text.as_ref().map(|(name, text)| (*name, text.as_bytes())).or(file);
        let mut parts = marker::unwritten_within(LONGEST, &[], key, &wiki::from_markdown(markdown), file)?;
        wiki::reopen_code(parts.iter_mut().map(|(_, text)| text));
        for (key, text) in parts.iter().filter(|(key, _)| !marker::has(&written, key)) {
            let body = json!({ "body": marker::sign(key, text) });
            self.api.http.write(Method::POST, &format!("{}/comment", path_of(id)?), &body).await?;
        }
        Ok(())
    }

    async fn add_picture(&self, id: &str, name: &str, bytes: &[u8]) -> Result<Option<String>> {
        Ok(self.api.attach(id, name, bytes).await.granted()?.map(|()| name.to_owned()))
    }

    async fn remove_note(&self, id: &str, note: &str) -> Result<bool> {
        if !removable(&self.notes(id).await?, note, &self.me().await?)? {
            return Ok(true);
        }
        let request = Request::new(Method::DELETE, &format!("{}/comment/{}", path_of(id)?, encode(note)));
        Ok(self.api.http.send(&request).await.granted()?.is_some())
    }

    /// Only an administrator may ask for another user's permissions, but any member may ask who can be assigned.
    async fn may_order(&self, author: &str) -> Result<bool> {
        let found = if author.is_empty() { None } else { self.api.assignable("accountId", author).await.found()? };
        let is_person = |user: &User| user.account_type.as_deref().is_none_or(|kind| kind == "atlassian");
        Ok(found.iter().flatten().any(|user| user.id() == author && is_person(user)))
    }

    async fn create(&self, new: &NewTicket) -> Result<Ticket> {
        marker::check_key(&new.key)?;
        self.ticket(&self.file_once(new).await?).await
    }

    async fn search(&self, words: &str) -> Result<Vec<Ticket>> {
        // These signs are operators of the text search.
        let words = words.replace(|letter| "+-&|!(){}[]^~*?\\:\"/".contains(letter), " ");
        let words = Vec::from_iter(words.split_whitespace().map(|word| format!("text ~ {}", quoted(word))));
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let jql = format!("project = {} AND {} ORDER BY created DESC", quoted(&self.api.project), words.join(" AND "));
        self.read(self.api.search(&jql, MOST_FOUND).await?.into_iter().take(MOST_FOUND).collect()).await
    }

    async fn download(&self, _: &str, attachment: &Attachment) -> Result<Vec<u8>> {
        attachment.check_size()?;
        attachment.received(self.api.http.download(&attachment.url).await?)
    }
}
