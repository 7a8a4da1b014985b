//! The rows of one Notion data source.

mod api;
mod blocks;
mod body;
mod details;
mod family;
mod filing;
#[cfg(test)]
mod samples;
mod schema;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use atta_config::mistake;
use atta_config::tracker::Properties;
use atta_text::english;
use atta_wire::Problem;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use self::api::{Api, id_in};
use self::schema::Schema;
use self::wire::{Comment, Page, Property};
use super::common::{MOST_FOUND, no_ticket, project, removable, require_filter, token};
use super::marker::{self, LONGEST};
use super::{
    Attachment, Blocker, BlockerState, Details, Filter, NewTicket, Note, Settings, Shape, Stage, States, Ticket,
    Tracker,
};
use crate::error::Found;
use crate::forge::common::title;
use crate::http::{ALL, Method, Request, encode};
use crate::{Environment, Error, Pace, Result, cut};

/// Notion allows three requests a second on average.
const PACE: Pace = Pace { every: Duration::from_millis(340), burst: 3, reads_too: true };

pub struct Notion {
    api: Api,
    names: Properties,
    filter: Filter,
    states: States,
    /// The schema from the last check or listing.
    schema: Mutex<Option<Arc<Schema>>>,
    /// The property that holds the parent, once the rows have shown which it is.
    parent: Mutex<Option<Property>>,
    /// The loop checks the tracker at each poll, and the capabilities are tried only until they are found.
    capable: OnceCell<()>,
}

impl Notion {
    pub fn from_config(settings: &Settings, environment: Environment) -> Result<Self, Problem> {
        let Settings { api_url, url, properties: names, filter, states, .. } = settings.clone();
        let (api_url, token) = (api_url.or(url).map(|url| url.0), token(settings, environment)?);
        let throttle = (environment.throttle)(&token, if api_url.is_none() { PACE } else { Pace::default() });
        let api = Api::new(api_url, token, project(settings)?, throttle).map_err(mistake)?;
        Ok(Self {
            api,
            names,
            filter,
            states,
            schema: Mutex::default(),
            parent: Mutex::default(),
            capable: OnceCell::new(),
        })
    }

    async fn fresh_schema(&self) -> Result<Arc<Schema>> {
        let source = self.api.http.get_as(&format!("/data_sources/{}", self.api.source().await?)).await?;
        let schema = Arc::new(Schema::new(&source, &self.names, &self.states)?);
        Ok(self.schema.lock().insert(schema).clone())
    }

    async fn schema(&self) -> Result<Arc<Schema>> {
        let known = self.schema.lock().clone();
        if let Some(schema) = known { Ok(schema) } else { self.fresh_schema().await }
    }

    async fn survey(&self, schema: &Schema) -> Result<(Shape, Option<Property>)> {
        let (shape, parent) = family::survey(&self.api, schema).await?;
        *self.parent.lock() = parent.clone().filter(|_| shape == Shape::Hierarchical);
        Ok((shape, parent))
    }

    async fn family(&self, schema: &Schema) -> Result<(Shape, Option<Property>)> {
        let known = self.parent.lock().clone();
        match known.and_then(|known| schema.relations.iter().find(|one| one.id == known.id)) {
            Some(parent) => Ok((Shape::Hierarchical, Some(parent.clone()))),
            None => self.survey(schema).await,
        }
    }

    async fn page(&self, schema: &Schema, id: &str) -> Result<Page> {
        let page: Page = self.api.http.get_as(&format!("/pages/{}", id_in(id).ok_or_else(|| no_ticket(id))?)).await?;
        if page.parent.data_source_id.as_ref() == Some(&schema.id) { Ok(page) } else { Err(no_ticket(id)) }
    }

    async fn read(&self, schema: &Schema, pages: &[Page]) -> Result<Vec<Ticket>> {
        let related = |page| schema.relations.iter().any(|one| !one.ids_on(page).is_empty());
        let parent = if pages.iter().any(related) { self.family(schema).await?.1 } else { None };
        Ok(pages.iter().map(|page| schema.ticket(page, parent.as_ref())).collect())
    }

    async fn whole(&self, schema: &Schema, page: Page) -> Result<Ticket> {
        self.api.with_body(self.read(schema, &[page]).await?.remove(0)).await
    }

    /// Returns the filter as query conditions, and as the properties of a row that meets them.
    async fn terms(&self, schema: &Schema) -> Result<(Vec<Value>, Value)> {
        let mut wanted = Vec::new();
        for label in &self.filter.labels {
            wanted.push((schema.labels.clone()?, label));
        }
        if let Some(name) = &self.filter.assignee {
            wanted.push((schema.assignee.clone()?, name));
        }
        for (name, value) in &self.filter.fields {
            wanted.push((schema.named(name)?.clone(), value));
        }
        let (mut conditions, mut properties) = (Vec::new(), json!({}));
        for (property, text) in wanted {
            let text = if property.kind == "people" { self.api.user_id(text).await? } else { text.clone() };
            let (condition, value) = property.term(&text)?;
            conditions.push(condition);
            match (&mut properties[&property.name][&property.kind], value) {
                (Value::Array(earlier), Value::Array(more)) => earlier.extend(more),
                (place, value) => *place = value,
            }
        }
        Ok((conditions, properties))
    }

    async fn child_pages(&self, schema: &Schema, page: &Page) -> Result<Vec<Page>> {
        let parent = match self.family(schema).await? {
            (Shape::Unclear(why), _) => return Err(Error::Refused(why)),
            (_, None) => return Ok(Vec::new()),
            (_, Some(parent)) => parent,
        };
        let Some(items) = family::partner(schema, &parent) else {
            return self.api.rows(&[parent.condition("contains", &*page.id)], false, ALL).await;
        };
        // This side of the relation has the order that people gave to the children.
        let mut pages = Vec::new();
        for id in self.api.related(page, items).await? {
            pages.push(self.page(schema, &id).await?);
        }
        // A query leaves out pages in the trash too.
        pages.retain(|page| !page.is_removed());
        Ok(pages)
    }
}

fn blocker(schema: &Schema, page: &Page) -> Blocker {
    let ticket = schema.ticket(page, None);
    Blocker::of(format!("{} ({})", ticket.title, ticket.url), ticket)
}

fn note(comment: &Comment, me: &str) -> Note {
    let (author, text) = (&comment.created_by.id, blocks::plain(&comment.rich_text));
    let (key, body) = if author == me { blocks::unmark(&text) } else { (None, &*text) };
    // Notion rounds times down to the minute.
    let written_by = comment.created_time.checked_add(Duration::from_secs(60)).ok();
    Note {
        id: comment.id.clone(),
        author: author.into(),
        body: body.into(),
        key: key.map(Into::into),
        foreign_key: blocks::unmark(&text).0.filter(|_| author != me).map(Into::into),
        private: false,
        written_by,
    }
}

#[async_trait]
impl Tracker for Notion {
    fn id_of(&self, url_or_id: &str) -> Option<String> {
        id_in(url_or_id).filter(|id| *id != self.api.given)
    }

    async fn me(&self) -> Result<String> {
        self.api.me().await.cloned()
    }

    async fn check(&self) -> Result<()> {
        let schema = self.fresh_schema().await?;
        self.terms(&schema).await?;
        self.capable.get_or_try_init(|| self.api.check_capabilities()).await?;
        schema.statuses.check()
    }

    /// Each write names a page that does not exist.
    async fn missing_permissions(&self) -> Result<Vec<String>> {
        let nothing = "00000000-0000-4000-8000-000000000000";
        let (parent, mut missing) = (json!({ "page_id": nothing }), Vec::new());
        for (name, method, path, invalid) in [
            ("Update content", Method::PATCH, format!("/pages/{nothing}"), json!({ "properties": {} })),
            ("Insert content", Method::POST, "/pages".to_owned(), json!({ "parent": parent, "properties": {} })),
            ("Insert comments", Method::POST, "/comments".to_owned(), json!({ "parent": parent, "rich_text": [] })),
        ] {
            let cause = self.api.http.forbids(method, &path, &invalid).await?;
            missing.extend(cause.map(|_| english!("tracker.notion_no_capability", name)));
        }
        Ok(missing)
    }

    async fn list(&self) -> Result<Vec<Ticket>> {
        require_filter(&self.filter)?;
        let schema = self.fresh_schema().await?;
        schema.statuses.check_names()?;
        let mut open: Vec<_> =
            schema.statuses.listed().map(|status| schema.status.condition("equals", &*status.name)).collect();
        open.extend(schema.empty_is_todo.then(|| schema.status.condition("is_empty", true)));
        let conditions = [self.terms(&schema).await?.0, vec![json!({ "or": open })]].concat();
        let tickets = self.read(&schema, &self.api.rows(&conditions, false, ALL).await?).await?;
        Ok(tickets.into_iter().filter(|ticket| ticket.stage.is_listed()).collect())
    }

    async fn shape(&self) -> Result<Shape> {
        Ok(self.survey(&*self.fresh_schema().await?).await?.0)
    }

    async fn ticket(&self, id: &str) -> Result<Ticket> {
        let schema = self.schema().await?;
        self.whole(&schema, self.page(&schema, id).await?).await
    }

    async fn details(&self, id: &str) -> Result<Details> {
        let path = format!("/pages/{}", id_in(id).ok_or_else(|| no_ticket(id))?);
        let (schema, page) = (self.schema().await?, self.api.http.get(&path).await?);
        Ok(details::read(
            &page,
            &[&schema.relations[..], &schema.blocked_by].concat(),
            &format!("{}{path}", self.api.root),
        ))
    }

    async fn children(&self, id: &str) -> Result<Vec<Ticket>> {
        let (schema, mut children) = (self.schema().await?, Vec::new());
        for page in self.child_pages(&schema, &self.page(&schema, id).await?).await? {
            children.push(self.whole(&schema, page).await?);
        }
        Ok(children)
    }

    async fn linked_blockers(&self, id: &str) -> Result<Vec<Blocker>> {
        let (schema, mut blockers) = (self.schema().await?, Vec::new());
        if schema.blocked_by.is_empty() {
            return Ok(blockers);
        }
        let page = self.page(&schema, id).await?;
        for property in &schema.blocked_by {
            for other in self.api.related(&page, property).await? {
                let found = self.page(&schema, &other).await.granted()?.map(|page| blocker(&schema, &page));
                blockers.push(found.unwrap_or(Blocker::outside(other, BlockerState::Unknown)));
            }
        }
        Ok(blockers)
    }

    async fn look_up(&self, _: &str, reference: &str) -> Result<Option<Blocker>> {
        let schema = self.schema().await?;
        let page = match (self.id_of(reference), schema.numbered(reference)) {
            (Some(id), _) => Some(self.page(&schema, &id).await?),
            (None, Some(condition)) => self.api.rows(&[condition], true, 1).await?.pop(),
            (None, None) => None,
        };
        Ok(page.map(|page| blocker(&schema, &page)))
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> Result<()> {
        let schema = self.fresh_schema().await?;
        let read = async || self.page(&schema, id).await.map(|page| schema.ticket(&page, None));
        let before = read().await?;
        if before.stage == stage || schema.statuses.is_at(&before.status, stage)? {
            return Ok(());
        }
        let (status, target) = (&schema.status, &schema.statuses.target(stage)?.name);
        let change = json!({ "properties": { &status.name: { &status.kind: { "name": target } } } });
        self.api.http.write(Method::PATCH, &format!("/pages/{}", before.id), &change).await?;
        match read().await?.status {
            now if now == *target => Ok(()),
            now => Err(Error::Refused(english!(
                "tracker.notion_did_not_move",
                url = before.url,
                target = format!("{target:?}"),
                now = format!("{now:?}")
            ))),
        }
    }

    async fn notes(&self, id: &str) -> Result<Vec<Note>> {
        let (me, id) = (self.api.me().await?, id_in(id).ok_or_else(|| no_ticket(id))?);
        let mut comments: Vec<Comment> = self.api.list(&format!("/comments?block_id={id}&")).await?;
        comments.sort_by_key(|comment| comment.created_time);
        Ok(comments.iter().map(|comment| note(comment, me)).collect())
    }

    async fn note(&self, id: &str, key: &str, markdown: &str, file: Option<(&str, &[u8])>) -> Result<()> {
        let page = self.page(&*self.schema().await?, id).await?.id;
        for (key, text) in marker::unwritten(&self.notes(id).await?, key, markdown, file)? {
            let pieces = [blocks::pieces(&text), vec![blocks::marker(&key, "\n")]].concat();
            self.api
                .http
                .write(Method::POST, "/comments", &json!({ "parent": { "page_id": page }, "rich_text": pieces }))
                .await?;
        }
        Ok(())
    }

    async fn remove_note(&self, id: &str, note: &str) -> Result<bool> {
        let me = self.api.me().await?;
        if !removable(&self.notes(id).await?, note, me)? {
            return Ok(true);
        }
        let delete = Request::new(Method::DELETE, &format!("/comments/{}", encode(note)));
        Ok(self.api.http.send(&delete).await.granted()?.is_some() || !removable(&self.notes(id).await?, note, me)?)
    }

    async fn may_order(&self, author: &str) -> Result<bool> {
        let Some(id) = id_in(author) else { return Ok(false) };
        match self.api.members().await {
            // Without the list, a member cannot be told from a guest.
            Err(refusal @ Error::Forbidden(_)) => {
                (self.api.token_owner().await? == Some(id)).then_some(true).ok_or(refusal)
            }
            members => Ok(members?.iter().any(|member| member.id == id)),
        }
    }

    /// The workspace's users include its connections.
    async fn may_claim(&self, author: &str) -> Result<bool> {
        let users = self.api.list::<wire::User>("/users?").await?;
        Ok(users.iter().any(|user| Some(&user.id) == id_in(author).as_ref()))
    }

    async fn create(&self, new: &NewTicket) -> Result<Ticket> {
        marker::check_key(&new.key)?;
        let schema = self.fresh_schema().await?;
        let parent = if let Some(id) = &new.parent { Some(self.page(&schema, id).await?) } else { None };
        if let Some(page) = self.keep_oldest(self.filed(&schema, new, parent.as_ref()).await?).await? {
            return self.whole(&schema, page).await;
        }
        let mut properties = if new.matches_filter { self.terms(&schema).await?.1 } else { json!({}) };
        properties[&schema.title.name] = json!({ "title": blocks::pieces(&title(&new.title)) });
        properties[&schema.status.name] =
            json!({ &schema.status.kind: { "name": schema.statuses.target(Stage::Todo)?.name } });
        if let Some(parent) = parent {
            let property = self.family(&schema).await?.1.ok_or_else(|| {
                let names: Vec<_> = schema.relations.iter().map(|one| &one.name).collect();
                Error::Refused(english!("tracker.notion_no_parent_property", names = format!("{names:?}")))
            })?;
            properties[&property.name] = json!({ "relation": [{ "id": parent.id }] });
        }
        let children = blocks::from_markdown(cut(&new.body, LONGEST), &new.key);
        let page = json!({ "parent": { "data_source_id": schema.id }, "properties": properties, "children": children });
        let own = self.api.http.write_as(Method::POST, "/pages", &page).await?;
        self.whole(&schema, self.without_twins(&schema, new, own).await?).await
    }

    async fn search(&self, words: &str) -> Result<Vec<Ticket>> {
        let schema = self.schema().await?;
        let conditions: Vec<_> =
            words.split_whitespace().take(20).map(|word| schema.title.condition("contains", word)).collect();
        let pages =
            if conditions.is_empty() { Vec::new() } else { self.api.rows(&conditions, true, MOST_FOUND).await? };
        self.read(&schema, &pages).await
    }

    async fn download(&self, _: &str, attachment: &Attachment) -> Result<Vec<u8>> {
        attachment.check_size()?;
        self.api.file(&attachment.url).await
    }
}
