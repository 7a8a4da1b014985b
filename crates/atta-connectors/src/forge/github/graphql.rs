//! Uses GraphQL for what the REST API cannot do: changing a draft's state, and review threads.

use atta_text::english;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::wire;
use crate::forge::common;
use crate::forge::model::{Comment, Thread};
use crate::http::{Client, Method, Request, limited_in_errors};
use crate::json::{lacks, nullable, typed};
use crate::{Error, Result, cut};

const COMMENTS: &str = "fragment Comments on PullRequestReviewCommentConnection {
  pageInfo { hasNextPage endCursor }
  nodes {
    fullDatabaseId state body createdAt lastEditedAt author { __typename login } pullRequestReview { fullDatabaseId }
  }
}";
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 50, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { id isResolved path line originalLine comments(first: 50) { ...Comments } }
  } } }
}";
const MORE_COMMENTS: &str = "query($id: ID!, $after: String) {
  node(id: $id) { ... on PullRequestReviewThread { comments(first: 100, after: $after) { ...Comments } } }
}";
const REPLY: &str = "mutation($id: ID!, $body: String!) {
  addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $id, body: $body}) { comment { id } }
}";
const RESOLVE: &str = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }";

/// One page of a list. An item is null if GitHub cannot load it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    page_info: PageInfo,
    nodes: Vec<Option<T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    #[serde(deserialize_with = "nullable")]
    end_cursor: Option<String>,
}

impl PageInfo {
    fn next(self) -> Option<String> {
        self.end_cursor.filter(|_| self.has_next_page)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadNode {
    id: String,
    is_resolved: bool,
    path: String,
    #[serde(deserialize_with = "nullable")]
    line: Option<i64>,
    #[serde(deserialize_with = "nullable")]
    original_line: Option<i64>,
    comments: Page<CommentNode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommentNode {
    full_database_id: String,
    state: String,
    body: String,
    created_at: Timestamp,
    #[serde(deserialize_with = "nullable")]
    last_edited_at: Option<String>,
    #[serde(deserialize_with = "nullable")]
    author: wire::User,
    #[serde(deserialize_with = "nullable")]
    pull_request_review: ReviewNode,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewNode {
    #[serde(deserialize_with = "nullable")]
    full_database_id: Option<String>,
}

impl From<CommentNode> for Comment {
    fn from(node: CommentNode) -> Self {
        let (author, edited) = (node.author.into(), node.last_edited_at.is_some());
        Self { id: node.full_database_id, author, body: node.body, at: node.created_at, edited }
    }
}

#[derive(Deserialize)]
struct Answer {
    data: Option<Value>,
    errors: Option<Vec<Failure>>,
}

#[derive(Deserialize)]
struct Failure {
    r#type: Option<String>,
    message: String,
}

pub struct Graphql(pub Client);

impl Graphql {
    pub async fn viewer(&self) -> Result<String> {
        self.query("query { viewer { login } }", json!({}), "/viewer/login").await
    }

    pub async fn set_draft(&self, node: &str, draft: bool) -> Result<()> {
        let name = if draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let mutation =
            format!("mutation($id: ID!) {{ {name}(input: {{pullRequestId: $id}}) {{ pullRequest {{ id }} }} }}");
        self.mutate(&mutation, json!({ "id": node })).await
    }

    pub async fn reply(&self, thread: &str, body: &str) -> Result<()> {
        self.mutate(REPLY, json!({ "id": thread, "body": body })).await
    }

    pub async fn resolve(&self, thread: &str) -> Result<()> {
        self.mutate(RESOLVE, json!({ "id": thread })).await
    }

    /// Leaves out the comments of reviews that are not yet submitted, and threads that have no others.
    pub async fn threads(&self, owner: &str, name: &str, number: u64) -> Result<Vec<Thread>> {
        let variables = json!({ "owner": owner, "name": name, "number": number });
        let mut threads = Vec::new();
        for node in self.nodes::<ThreadNode>(THREADS, variables, "/repository/pullRequest/reviewThreads").await? {
            let mut comments: Vec<_> = node.comments.nodes.into_iter().flatten().collect();
            if let Some(after) = node.comments.page_info.next() {
                let variables = json!({ "id": node.id, "after": after });
                comments.extend(self.nodes::<CommentNode>(MORE_COMMENTS, variables, "/node/comments").await?);
            }
            comments.retain(|comment| comment.state != "PENDING");
            let Some(first) = comments.first() else { continue };
            threads.push(Thread {
                id: node.id,
                file: node.path,
                line: common::line(node.line).or(common::line(node.original_line)),
                resolved: node.is_resolved,
                review: first.pull_request_review.full_database_id.clone(),
                comments: common::convert(comments),
            });
        }
        Ok(threads)
    }

    async fn nodes<T: DeserializeOwned>(&self, query: &str, mut variables: Value, list: &str) -> Result<Vec<T>> {
        let (query, mut nodes) = (format!("{query}\n{COMMENTS}"), Vec::new());
        loop {
            let page: Page<T> = self.query(&query, variables.clone(), list).await?;
            nodes.extend(page.nodes.into_iter().flatten());
            match page.page_info.next().filter(|after| variables["after"] != *after) {
                Some(after) => variables["after"] = json!(after),
                None => return Ok(nodes),
            }
        }
    }

    /// Returns the part of the data that `pointer` names.
    async fn query<T: DeserializeOwned>(&self, query: &str, variables: Value, pointer: &str) -> Result<T> {
        typed(self.send(query, variables, false).await?.pointer_mut(pointer).ok_or_else(|| lacks(pointer))?.take())
    }

    async fn mutate(&self, mutation: &str, variables: Value) -> Result<()> {
        self.send(mutation, variables, true).await.map(drop)
    }

    async fn send(&self, query: &str, variables: Value, write: bool) -> Result<Value> {
        let request = Request::json(Method::POST, "", &json!({ "query": query, "variables": variables }));
        let reply = self.0.send(&Request { write, ..request }).await?;
        if limited_in_errors(&reply) {
            return Err(self.0.limited(&reply).await);
        }
        data(reply.json()?)
    }
}

/// Treats partial data as a failure, because a missing thread would look like an answered one.
pub fn data(reply: Value) -> Result<Value> {
    let Answer { data, errors } = typed(reply)?;
    let Some(error) = errors.into_iter().flatten().next() else {
        return data.filter(Value::is_object).ok_or_else(|| lacks("data"));
    };
    let what = english!("connector.graphql_error", message = cut(&error.message, 500));
    Err(match error.r#type.as_deref().unwrap_or_default() {
        "NOT_FOUND" => Error::NotFound(what),
        "FORBIDDEN" | "INSUFFICIENT_SCOPES" => Error::Forbidden(what),
        "INTERNAL" | "SERVICE_UNAVAILABLE" => Error::Down(what),
        _ if error.message.contains("Something went wrong") => Error::Down(what),
        _ => Error::Refused(what),
    })
}
