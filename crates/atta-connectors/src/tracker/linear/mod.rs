//! The issues of one Linear team.

mod api;
mod filing;

use async_trait::async_trait;
use atta_config::mistake;
use atta_text::english;
use atta_wire::Problem;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use self::api::{Api, Comment, ISSUE, Issue, MOST_LISTED, PAGE, Team};
use super::common::{
    MOST_FOUND, blocker_by_key, issue_key, key_in_project, no_ticket, project_key, removable, require_filter, same,
    token,
};
use super::statuses::{Status, Statuses};
use super::{
    Attachment, Blocker, BlockerState, Details, Filter, NewTicket, Note, Settings, Shape, Stage, States, Ticket,
    Tracker, marker,
};
use crate::error::Found;
use crate::http::Client;
use crate::json::Lenient;
use crate::{Environment, Error, Pace, Result};

const FIELDS: [(&str, &str); 6] = [
    ("Priority", "/priorityLabel"),
    ("Estimate", "/estimate"),
    ("Due date", "/dueDate"),
    ("Project", "/project/name"),
    ("Milestone", "/projectMilestone/name"),
    ("Cycle", "/cycle/number"),
];
const UPDATE: &str = "mutation Update($id: String!, $input: IssueUpdateInput!) { done: issueUpdate(id: $id, input: $input) { success } }";

atta_text::patterns! {
    LINK = r"\[([^\[\]\n]*)\]\(<?(https?://[^\s()<>]+)";
}

pub struct Linear {
    api: Api,
    /// Downloads the files that people upload, which need the credential too.
    uploads: Client,
    /// The workspace's address for people, or else Linear's.
    site: Url,
    team: String,
    filter: Filter,
    states: States,
    me: OnceCell<String>,
}

fn key(id: &str) -> Result<Value> {
    Ok(json!({ "id": issue_key(id).ok_or_else(|| no_ticket(id))?.1 }))
}

impl Linear {
    pub fn from_config(settings: &Settings, environment: Environment) -> Result<Self, Problem> {
        let Settings { filter, states, .. } = settings.clone();
        if filter.fields.keys().any(|name| !same(name, "project")) {
            return Err(mistake(english!("tracker.linear_filter")));
        }
        let (team, token) = (project_key(settings)?, token(settings, environment)?);
        let (throttle, own) =
            ((environment.throttle)(&token, Pace::default()), settings.api_url.as_ref().map(|url| url.0.as_str()));
        let uploads =
            Client::new("Linear", own.unwrap_or("https://uploads.linear.app"), throttle.clone()).map_err(mistake)?;
        Ok(Self {
            api: Api::new(own.unwrap_or("https://api.linear.app/graphql"), &token, throttle).map_err(mistake)?,
            uploads: api::signed_in(uploads, &token),
            site: Url::parse(settings.url.as_ref().map_or("https://linear.app", |url| &url.0)).map_err(mistake)?,
            team,
            filter,
            states,
            me: OnceCell::new(),
        })
    }

    /// Returns the team's id and its states.
    async fn workflow(&self) -> Result<(String, Statuses)> {
        let document = "query Team($key: String!) { \
            teams(filter: { key: { eq: $key } }, first: 1) { nodes { id states(first: 100) { nodes { id name type } } } } }";
        let found: Vec<Team> = self.api.ask(document, json!({ "key": self.team }), "/teams/nodes").await?;
        let missing = || Error::NotFound(english!("tracker.linear_no_team", key = self.team));
        let Team { id, mut states } = found.into_iter().next().ok_or_else(missing)?;
        states.nodes.sort_by_key(|state| state.kind != "unstarted");
        let all =
            states.nodes.into_iter().map(|state| Status { closed: state.is_closed(), id: state.id, name: state.name });
        Ok((id, Statuses::new(all.collect(), &self.states)))
    }

    async fn issue(&self, id: &str) -> Result<Issue> {
        self.api.ask(&format!("query Issue($id: String!) {{ issue(id: $id) {{ {ISSUE} }} }}"), key(id)?, "/issue").await
    }

    /// Linear lists no files. They are the links to its storage.
    fn files_in(&self, text: &str) -> Vec<Attachment> {
        let file = |link: regex::Captures| {
            let name = Some(&link[1]).filter(|name| !name.is_empty()).unwrap_or("file").replace('\\', "");
            self.uploads.owns(&link[2]).then(|| Attachment { name, url: link[2].to_owned(), bytes: 0 })
        };
        LINK.captures_iter(text).filter_map(file).collect()
    }

    async fn read(&self, issues: Vec<Issue>) -> Result<Vec<Ticket>> {
        let statuses = self.workflow().await?.1;
        let ticket = |issue: Issue| {
            let stage = match statuses.stage(&issue.state.name) {
                _ if issue.trashed == Some(true) || issue.state.is_unwanted() => Stage::Dropped,
                Stage::Other if issue.state.is_closed() => Stage::Merged,
                stage => stage,
            };
            let body = marker::unsign(issue.description.as_deref().unwrap_or_default()).1;
            // The address ends in the title, which may change.
            let url = issue.url.split_inclusive(&format!("/issue/{}", issue.identifier)).next().unwrap_or_default();
            Ticket {
                url: url.to_owned(),
                id: issue.identifier,
                title: issue.title,
                body: body.replace("\\[", "[").replace("\\]", "]"),
                author: issue.creator.map(|user| user.display_name).unwrap_or_default(),
                assignees: issue.assignee.into_iter().map(|user| user.display_name).collect(),
                labels: issue.labels.nodes.into_iter().map(|label| label.name).collect(),
                status: issue.state.name,
                stage,
                parent: issue.parent.map(|parent| parent.identifier),
                private: false,
                attachments: self.files_in(body),
            }
        };
        Ok(issues.into_iter().map(ticket).collect())
    }

    async fn matching(&self) -> Result<Vec<Issue>> {
        let statuses = self.workflow().await?.1;
        statuses.check_names()?;
        let listed = json!({ "state": { "id": { "in": Vec::from_iter(statuses.listed().map(|status| &status.id)) } } });
        let mut issues = self.api.issues([self.conditions().await?, vec![listed]].concat(), MOST_LISTED).await?;
        issues.sort_by(|one, other| one.number.total_cmp(&other.number));
        Ok(issues)
    }

    /// Returns the issue's other fields and its relations.
    async fn more(&self, id: &str) -> Result<Value> {
        let document = "query More($id: String!) { issue(id: $id) { priorityLabel estimate dueDate project { name } \
            projectMilestone { name } cycle { number } attachments(first: 50) { nodes { title url } } \
            relations(first: 250) { nodes { type relatedIssue { identifier } } } \
            inverseRelations(first: 250) { nodes { type issue { identifier } } } } }";
        self.api.ask(document, key(id)?, "/issue").await
    }

    /// Returns the key in a text or an address, whichever team it is of.
    fn key_of(&self, text: &str) -> Option<String> {
        let in_url = || {
            let url = Url::parse(text.trim()).ok().filter(|url| url.origin() == self.site.origin())?;
            let rest =
                url.path().strip_prefix(self.site.path().trim_end_matches('/')).filter(|rest| rest.starts_with('/'))?;
            issue_key(rest.split_once("/issue/")?.1.split('/').next()?)
        };
        issue_key(text).or_else(in_url).map(|(_, key)| key)
    }

    async fn blocker(&self, key: String) -> Result<Option<Blocker>> {
        let found = self.ticket(&key).await.granted()?;
        Ok(blocker_by_key(&self.team, key, found))
    }
}

#[async_trait]
impl Tracker for Linear {
    fn id_of(&self, url_or_id: &str) -> Option<String> {
        key_in_project(&self.team, &self.key_of(url_or_id).unwrap_or(url_or_id.to_owned()))
    }

    async fn me(&self) -> Result<String> {
        let ask = || self.api.ask("query Me { viewer { displayName } }", json!({}), "/viewer/displayName");
        self.me.get_or_try_init(ask).await.cloned()
    }

    async fn check(&self) -> Result<()> {
        self.workflow().await?.1.check()?;
        self.matching_input().await.map(drop)
    }

    /// The change names an issue that does not exist.
    async fn missing_permissions(&self) -> Result<Vec<String>> {
        match self.api.change(UPDATE, json!({ "id": "00000000-0000-4000-8000-000000000000", "input": {} })).await {
            Err(Error::Forbidden(cause)) => Ok(vec![english!("tracker.linear_read_only", cause)]),
            tried => tried.granted().map(|_| Vec::new()),
        }
    }

    async fn list(&self) -> Result<Vec<Ticket>> {
        require_filter(&self.filter)?;
        Ok(self.read(self.matching().await?).await?.into_iter().filter(|ticket| ticket.stage.is_listed()).collect())
    }

    async fn shape(&self) -> Result<Shape> {
        Ok(Shape::of(
            self.matching().await?.iter().any(|issue| issue.parent.is_some() || !issue.children.nodes.is_empty()),
        ))
    }

    async fn ticket(&self, id: &str) -> Result<Ticket> {
        Ok(self.read(vec![self.issue(id).await?]).await?.remove(0))
    }

    async fn details(&self, id: &str) -> Result<Details> {
        let (issue, mut details) = (self.more(id).await?, Details::default());
        for (name, pointer) in FIELDS {
            details.add_field(name, &issue.pointer(pointer).and_then(Lenient::some).unwrap_or_default());
        }
        // What Linear calls an attachment is a link, such as to an error in Sentry.
        for link in issue["attachments"]["nodes"].items() {
            details.add_field("Link", &format!("{} {}", link["title"].text(), link["url"].text()));
        }
        for (list, end) in [("relations", "relatedIssue"), ("inverseRelations", "issue")] {
            for relation in issue[list]["nodes"].items() {
                let other = relation[end]["identifier"].text();
                let [from, to] = if list == "relations" { [id, other] } else { [other, id] };
                details.links.push((format!("{from} {} {to}", relation["type"].text()), other.to_owned()));
            }
        }
        for note in self.notes(id).await?.into_iter().filter(|note| note.key.is_none() && note.foreign_key.is_none()) {
            details.files.extend(self.files_in(&note.body).into_iter().map(|file| (file, Some(note.author.clone()))));
        }
        Ok(details)
    }

    async fn children(&self, id: &str) -> Result<Vec<Ticket>> {
        let below = json!({ "parent": { "id": { "eq": self.issue(id).await?.id } } });
        let mut issues = self.api.issues(vec![below], MOST_LISTED).await?;
        let place = |issue: &Issue| issue.sub_issue_sort_order.unwrap_or_default();
        issues.sort_by(|one, other| place(one).total_cmp(&place(other)).then(one.number.total_cmp(&other.number)));
        self.read(issues).await
    }

    async fn linked_blockers(&self, id: &str) -> Result<Vec<Blocker>> {
        let (issue, mut blockers) = (self.more(id).await?, Vec::new());
        for relation in issue["inverseRelations"]["nodes"].items() {
            if relation["type"] == "blocks" {
                let key = relation["issue"]["identifier"].text().to_owned();
                blockers.push(self.blocker(key.clone()).await?.unwrap_or(Blocker::outside(key, BlockerState::Unknown)));
            }
        }
        Ok(blockers)
    }

    async fn look_up(&self, _: &str, reference: &str) -> Result<Option<Blocker>> {
        let Some(key) = self.key_of(reference) else { return Ok(None) };
        self.blocker(key).await
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> Result<()> {
        let (statuses, issue) = (self.workflow().await?.1, self.issue(id).await?);
        if statuses.is_at(&issue.state.name, stage)? {
            return Ok(());
        }
        self.api
            .change(UPDATE, json!({ "id": issue.id, "input": { "stateId": statuses.target(stage)?.id } }))
            .await
            .map(drop)
    }

    async fn notes(&self, id: &str) -> Result<Vec<Note>> {
        let document = format!(
            "query Comments($id: String!, $after: String) {{ issue(id: $id) {{ \
            comments(first: 100, after: $after) {{ nodes {{ id body createdAt user {{ displayName }} }} {PAGE} }} }} }}"
        );
        let me = self.me().await?;
        let mut all: Vec<Comment> = self.api.pages(&document, key(id)?, "/issue/comments", MOST_LISTED).await?;
        all.sort_by_key(|comment| comment.created_at);
        let read = |Comment { id, body, user, .. }| {
            marker::signed_note(id, user.map(|user| user.display_name).unwrap_or_default(), &me, &body, false)
        };
        Ok(all.into_iter().map(read).collect())
    }

    async fn note(&self, id: &str, key: &str, markdown: &str, file: Option<(&str, &[u8])>) -> Result<()> {
        let document =
            "mutation Comment($input: CommentCreateInput!) { done: commentCreate(input: $input) { success } }";
        for (key, text) in marker::unwritten(&self.notes(id).await?, key, markdown, file)? {
            let input = json!({ "issueId": self.issue(id).await?.id, "body": marker::sign(&key, &text) });
            self.api.change(document, json!({ "input": input })).await?;
        }
        Ok(())
    }

    async fn add_picture(&self, _: &str, name: &str, bytes: &[u8]) -> Result<Option<String>> {
        self.upload(name, bytes).await.granted()
    }

    async fn remove_note(&self, id: &str, note: &str) -> Result<bool> {
        if removable(&self.notes(id).await?, note, &self.me().await?)? {
            let document = "mutation Remove($id: String!) { done: commentDelete(id: $id) { success } }";
            self.api.change(document, json!({ "id": note })).await?;
        }
        Ok(true)
    }

    async fn may_order(&self, author: &str) -> Result<bool> {
        let member = if author.is_empty() { None } else { self.api.member(author).await? };
        Ok(member.is_some_and(|member| member.display_name == author && member.active && !member.guest && !member.app))
    }

    /// Another colony may work as an app.
    async fn may_claim(&self, author: &str) -> Result<bool> {
        let member = if author.is_empty() { None } else { self.api.member(author).await? };
        Ok(member.is_some_and(|member| member.active && !member.guest))
    }

    async fn create(&self, new: &NewTicket) -> Result<Ticket> {
        marker::check_key(&new.key)?;
        self.ticket(&self.file_once(new).await?).await
    }

    async fn search(&self, words: &str) -> Result<Vec<Ticket>> {
        let has = |word| json!({ "or": (["title", "description"].map(|field| json!({ field: { "containsIgnoreCase": word } }))) });
        let conditions = Vec::from_iter(words.split_whitespace().map(has).chain([self.in_team()]));
        if conditions.len() == 1 {
            return Ok(Vec::new());
        }
        self.read(self.api.issues(conditions, MOST_FOUND).await?.into_iter().take(MOST_FOUND).collect()).await
    }

    async fn download(&self, _: &str, attachment: &Attachment) -> Result<Vec<u8>> {
        self.uploads.download(&attachment.url).await
    }
}
