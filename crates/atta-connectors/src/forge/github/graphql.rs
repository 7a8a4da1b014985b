//! What REST cannot do: drafts and review threads.

use serde_json::{Value, json};

use super::wire;
use crate::forge::Thread;
use crate::http::{Client, Method, Request, limited_in_errors};
use crate::json::{Lenient, lacks};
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

pub struct Graphql(pub Client);

impl Graphql {
    pub async fn viewer(&self) -> Result<String> {
        self.ask("query { viewer { login } }", json!({})).await?["viewer"].need("login")
    }

    pub async fn set_draft(&self, node: &str, draft: bool) -> Result<()> {
        let name = if draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query =
            format!("mutation($id: ID!) {{ {name}(input: {{pullRequestId: $id}}) {{ pullRequest {{ id }} }} }}");
        self.ask(&query, json!({ "id": node })).await.map(drop)
    }

    pub async fn reply(&self, thread: &str, body: &str) -> Result<()> {
        self.ask(REPLY, json!({ "id": thread, "body": body })).await.map(drop)
    }

    pub async fn resolve(&self, thread: &str) -> Result<()> {
        self.ask(RESOLVE, json!({ "id": thread })).await.map(drop)
    }

    pub async fn threads(&self, owner: &str, name: &str, number: u64) -> Result<Vec<Thread>> {
        let variables = json!({ "owner": owner, "name": name, "number": number });
        let mut threads = Vec::new();
        for thread in self.nodes(THREADS, variables, "/repository/pullRequest/reviewThreads").await? {
            let mut comments = thread["comments"]["nodes"].items().to_vec();
            if let Some(after) = cursor(&thread["comments"]) {
                comments.extend(
                    self.nodes(MORE_COMMENTS, json!({ "id": thread["id"], "after": after }), "/node/comments").await?,
                );
            }
            threads.extend(wire::thread(&thread, &comments)?);
        }
        Ok(threads)
    }

    async fn nodes(&self, query: &str, mut variables: Value, connection: &str) -> Result<Vec<Value>> {
        let (query, mut nodes) = (format!("{query}\n{COMMENTS}"), Vec::new());
        loop {
            let data = self.ask(&query, variables.clone()).await?;
            let page = data.pointer(connection).ok_or_else(|| lacks(connection))?;
            nodes.extend_from_slice(page["nodes"].items());
            match cursor(page).filter(|after| variables["after"] != *after) {
                Some(after) => variables["after"] = json!(after),
                None => return Ok(nodes),
            }
        }
    }

    async fn ask(&self, query: &str, variables: Value) -> Result<Value> {
        let request = Request::json(Method::POST, "", &json!({ "query": query, "variables": variables }));
        let reply = self.0.send(&Request { write: query.starts_with("mutation"), ..request }).await?;
        if limited_in_errors(&reply) {
            return Err(self.0.limited(&reply).await);
        }
        data(&reply.json()?)
    }
}

fn cursor(connection: &Value) -> Option<String> {
    connection["pageInfo"]["endCursor"].some().filter(|_| connection["pageInfo"]["hasNextPage"] == true)
}

/// Partial data is a failure: a missing thread would pass for an answered one.
pub fn data(reply: &Value) -> Result<Value> {
    let Some(error) = reply["errors"].items().first() else {
        return reply.get("data").filter(|data| data.is_object()).cloned().ok_or_else(|| lacks("data"));
    };
    let what = format!("GitHub's GraphQL said: {}", cut(error["message"].text(), 500));
    Err(match error["type"].text() {
        "NOT_FOUND" => Error::NotFound(what),
        "FORBIDDEN" | "INSUFFICIENT_SCOPES" => Error::Forbidden(what),
        "INTERNAL" | "SERVICE_UNAVAILABLE" => Error::Down(what),
        _ if what.contains("Something went wrong") => Error::Down(what),
        _ => Error::Refused(what),
    })
}
