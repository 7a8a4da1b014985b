//! Turns the filter into conditions, files a ticket that matches it, and uploads pictures.

use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::Linear;
use super::api::{Issue, Named};
use crate::forge::common::title;
use crate::http::{Client, Method, Request};
use crate::json::{Lenient, lacks};
use crate::tracker::common::{same, unknown};
use crate::tracker::marker::{self, LONGEST};
use crate::tracker::{NewTicket, Stage, Tracker};
use crate::{LocalThrottle, Result, cut};

const RECENT: usize = 100;

impl Linear {
    pub(super) fn in_team(&self) -> Value {
        json!({ "team": { "key": { "eq": self.team } } })
    }

    async fn assignee(&self) -> Result<Option<String>> {
        let Some(name) = &self.filter.assignee else { return Ok(None) };
        let name = if same(name, "me") { self.me().await? } else { name.trim().trim_start_matches('@').to_owned() };
        Ok(Some(self.api.member(&name).await?.ok_or_else(|| unknown("member", &name, []))?.id))
    }

    /// Returns the filter's conditions, with the team's.
    pub(super) async fn conditions(&self) -> Result<Vec<Value>> {
        let named = |name: &String| json!({ "name": { "eqIgnoreCase": name.trim() } });
        let mut all = vec![self.in_team()];
        all.extend(self.filter.labels.iter().map(|label| json!({ "labels": { "some": named(label) } })));
        all.extend(self.assignee().await?.map(|id| json!({ "assignee": { "id": { "eq": id } } })));
        all.extend(self.filter.fields.values().map(|project| json!({ "project": named(project) })));
        Ok(all)
    }

    /// Returns the fields of an issue that matches the filter. It fails if the filter names something unknown.
    pub(super) async fn matching_input(&self) -> Result<Value> {
        let labels = "query Label($name: String!, $team: String!) { found: issueLabels(filter: { name: { eqIgnoreCase: $name }, \
            or: [{ team: { null: true } }, { team: { key: { eq: $team } } }] }) { nodes { id name } } }";
        let projects = "query Project($name: String!, $team: String!) { found: projects(filter: { name: { eqIgnoreCase: $name }, \
            accessibleTeams: { some: { key: { eq: $team } } } }) { nodes { id name } } }";
        let id_of = async |what: &str, document: &str, name: &str| {
            let found: Vec<Named> =
                self.api.ask(document, json!({ "name": name.trim(), "team": self.team }), "/found/nodes").await?;
            found.into_iter().next().map(|one| one.id).ok_or_else(|| unknown(what, name, []))
        };
        let (mut input, mut label_ids) = (json!({ "assigneeId": self.assignee().await? }), Vec::new());
        for label in &self.filter.labels {
            label_ids.push(id_of("label", labels, label).await?);
        }
        for project in self.filter.fields.values() {
            input["projectId"] = id_of("project", projects, project).await?.into();
        }
        input["labelIds"] = label_ids.into();
        Ok(input)
    }

    /// Returns the key of the ticket, which an earlier try may have filed.
    pub(super) async fn file_once(&self, new: &NewTicket) -> Result<String> {
        let parent = match &new.parent {
            Some(id) => Some(self.issue(id).await?.id),
            None => None,
        };
        let mut own = vec![self.in_team(), json!({ "creator": { "isMe": { "eq": true } } })];
        own.extend(parent.as_ref().map(|id| json!({ "parent": { "id": { "eq": id } } })));
        let has_key = |issue: &Issue| {
            marker::unsign(issue.description.as_deref().unwrap_or_default()).0.as_ref() == Some(&new.key)
        };
        if let Some(issue) = self.api.issues(own, RECENT).await?.into_iter().find(has_key) {
            return Ok(issue.identifier);
        }
        let (team, statuses) = self.workflow().await?;
        let mut input = if new.matches_filter { self.matching_input().await? } else { json!({}) };
        // A team may send new issues to its triage or its backlog, where the loop would not take them.
        (input["teamId"], input["stateId"]) = (team.into(), statuses.target(Stage::Todo)?.id.clone().into());
        (input["title"], input["parentId"]) = (title(&new.title).into(), parent.into());
        input["description"] = marker::sign(&new.key, cut(&new.body, LONGEST)).into();
        let document = "mutation Create($input: IssueCreateInput!) { done: issueCreate(input: $input) { success issue { identifier } } }";
        self.api.change(document, json!({ "input": input })).await?["issue"]["identifier"]
            .some()
            .ok_or_else(|| lacks("issue"))
    }

    /// The storage has a signed address, and does not get the credential.
    pub(super) async fn upload(&self, name: &str, bytes: &[u8]) -> Result<String> {
        let document = "mutation Upload($type: String!, $name: String!, $size: Int!) { \
            done: fileUpload(contentType: $type, filename: $name, size: $size) { \
            success uploadFile { uploadUrl assetUrl headers { key value } } } }";
        let kind = format!("image/{}", atta_text::ending_of(name).replace("jpg", "jpeg"));
        let place =
            self.api.change(document, json!({ "type": kind, "name": name, "size": bytes.len() })).await?["uploadFile"]
                .take();
        let mut request = Request { body: Some(bytes.to_vec()), ..Request::new(Method::PUT, "") };
        let given = place["headers"].items().iter().map(|header| (header["key"].text(), header["value"].text()));
        for (name, value) in
            [("content-type", &*kind), ("cache-control", "public, max-age=31536000")].into_iter().chain(given)
        {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
                request.headers.insert(name, value);
            }
        }
        let storage = Client::new("Linear's storage", place["uploadUrl"].text(), Arc::new(LocalThrottle::default()))?;
        storage.secret_url().send(&request).await?;
        place["assetUrl"].some().ok_or_else(|| lacks("assetUrl"))
    }
}
