//! Linear's GraphQL documents and replies.

use std::sync::Arc;

use atta_text::english;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::http::{Client, Method, Request};
use crate::json::{Lenient, lacks, typed};
use crate::{Error, Result, Throttle, cut};

pub const MOST_LISTED: usize = 10_000;
/// Linear limits the product of a query's page sizes.
pub const ISSUE: &str = "id identifier number url title description trashed subIssueSortOrder creator { displayName } \
    assignee { displayName } state { name type } parent { identifier } labels(first: 50) { nodes { name } } \
    children(first: 1) { nodes { id } }";
pub const PAGE: &str = "pageInfo { hasNextPage endCursor }";

#[derive(Deserialize)]
pub struct Nodes<T> {
    pub nodes: Vec<T>,
}

/// A display name is unique in a workspace.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub display_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub id: String,
    pub display_name: String,
    pub active: bool,
    pub guest: bool,
    pub app: bool,
}

#[derive(Deserialize)]
pub struct Named {
    #[serde(default)]
    pub id: String,
    pub name: String,
}

#[derive(Deserialize)]
pub struct State {
    #[serde(default)]
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
}

impl State {
    pub fn is_unwanted(&self) -> bool {
        matches!(self.kind.as_str(), "canceled" | "duplicate")
    }

    pub fn is_closed(&self) -> bool {
        self.kind == "completed" || self.is_unwanted()
    }
}

#[derive(Deserialize)]
pub struct Team {
    pub id: String,
    pub states: Nodes<State>,
}

#[derive(Deserialize)]
pub struct Keyed {
    pub identifier: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Issue {
    pub id: String,
    pub identifier: String,
    pub number: f64,
    pub url: String,
    pub title: String,
    pub description: Option<String>,
    pub trashed: Option<bool>,
    pub sub_issue_sort_order: Option<f64>,
    pub creator: Option<User>,
    pub assignee: Option<User>,
    pub state: State,
    pub parent: Option<Keyed>,
    pub labels: Nodes<Named>,
    pub children: Nodes<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comment {
    pub id: String,
    pub body: String,
    pub created_at: jiff::Timestamp,
    /// A comment from an integration, such as Slack's, has none.
    pub user: Option<User>,
}

pub struct Api(Client);

/// Adds the credential to a client. A personal key has no scheme, and an OAuth token has one.
pub fn signed_in(client: Client, token: &str) -> Client {
    let scheme = if token.trim().starts_with("lin_api_") { "" } else { "Bearer " };
    client.credential("authorization", scheme, Arc::new(token.to_owned()))
}

impl Api {
    pub fn new(url: &str, token: &str, throttle: Arc<dyn Throttle>) -> Result<Self> {
        Ok(Self(signed_in(Client::new("Linear", url, throttle)?, token)))
    }

    /// Returns the part of the data that `pointer` names. Errors come with status 200 too.
    pub async fn ask<T: DeserializeOwned>(&self, document: &str, variables: Value, pointer: &str) -> Result<T> {
        let request = Request::json(Method::POST, "", &json!({ "query": document, "variables": variables }));
        let reply = self.0.send(&Request { write: document.starts_with("mutation"), ..request }).await?;
        let mut body = reply.json()?;
        let Some(error) = body["errors"].items().first() else {
            return typed(body["data"].pointer_mut(pointer).ok_or_else(|| lacks(pointer))?.take());
        };
        let message = error["message"].text();
        let said = english!("tracker.linear_error", said = cut(message, 300));
        Err(match error["extensions"]["code"].text() {
            "RATELIMITED" => self.0.limited(&reply).await,
            "AUTHENTICATION_ERROR" => Error::Credential(said),
            "FORBIDDEN" => Error::Forbidden(said),
            // Linear has no code of its own for this.
            _ if message.starts_with("Entity not found") => Error::NotFound(said),
            "INPUT_ERROR" | "INVALID_INPUT" | "BAD_USER_INPUT" | "GRAPHQL_VALIDATION_FAILED" => Error::Refused(said),
            _ => Error::Down(said),
        })
    }

    /// Sends a mutation whose result is named `done`.
    pub async fn change(&self, document: &str, variables: Value) -> Result<Value> {
        let result: Value = self.ask(document, variables, "/done").await?;
        if result["success"] == true { Ok(result) } else { Err(lacks("success")) }
    }

    /// Reads a list, whose document has the variable `after`. It stops at the page that reaches `enough`.
    pub async fn pages<T: DeserializeOwned>(
        &self,
        document: &str,
        mut variables: Value,
        pointer: &str,
        enough: usize,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for _ in 0..MOST_LISTED / 50 {
            let mut page: Value = self.ask(document, variables.clone(), pointer).await?;
            all.append(&mut typed(page["nodes"].take())?);
            if page["pageInfo"]["hasNextPage"] != true || all.len() >= enough {
                return Ok(all);
            }
            variables["after"] = page["pageInfo"]["endCursor"].take();
        }
        Err(Error::Refused(english!("tracker.list_cut", most = MOST_LISTED)))
    }

    /// Lists the issues that meet all conditions, newest first.
    pub async fn issues(&self, conditions: Vec<Value>, enough: usize) -> Result<Vec<Issue>> {
        let document = format!(
            "query Issues($filter: IssueFilter, $after: String) {{ \
            issues(filter: $filter, first: 50, after: $after) {{ nodes {{ {ISSUE} }} {PAGE} }} }}"
        );
        self.pages(&document, json!({ "filter": { "and": conditions } }), "/issues", enough).await
    }

    pub async fn member(&self, name: &str) -> Result<Option<Member>> {
        let document = "query Member($name: String!) { \
            users(filter: { displayName: { eqIgnoreCase: $name } }) { nodes { id displayName active guest app } } }";
        Ok(self.ask::<Vec<Member>>(document, json!({ "name": name }), "/users/nodes").await?.into_iter().next())
    }
}
