//! Turns the filter into JQL, and files a ticket that matches it.

use atta_text::english;
use serde_json::{Value, json};

use super::api::quoted;
use super::wire::{Issue, IssueType, Keyed};
use super::{Jira, LONGEST, wiki};
use crate::forge::common::title;
use crate::http::Method;
use crate::tracker::common::same;
use crate::tracker::{NewTicket, marker};
use crate::{Error, Result, cut};

const RECENT: usize = 100;
const TASK_TYPES: [&str; 4] = ["Task", "タスク", "Story", "ストーリー"];

impl Jira {
    /// Returns the filter's conditions, with the project's.
    pub(super) async fn conditions(&self) -> Result<String> {
        let mut all = vec![format!("project = {}", quoted(&self.api.project))];
        all.extend(self.filter.labels.iter().map(|label| format!("labels = {}", quoted(label))));
        if let Some(name) = &self.filter.assignee {
            all.push(format!("assignee = {}", quoted(&self.api.assignee(name).await?)));
        }
        all.extend(self.filter.fields.iter().map(|(name, value)| match name.as_str() {
            "jql" => format!("({value})"),
            name => format!("{} = {}", quoted(name), quoted(value)),
        }));
        Ok(all.join(" AND "))
    }

    /// Returns the key of the ticket, which an earlier try may have filed.
    pub(super) async fn file_once(&self, new: &NewTicket) -> Result<String> {
        let me = self.api.me().await?.id();
        let is_ours = |issue: &Issue| {
            let text = issue.fields.description.as_deref().unwrap_or_default();
            issue.fields.creator.as_ref().is_some_and(|user| user.id() == me)
                && marker::unsign(text).0.as_ref() == Some(&new.key)
        };
        let recent =
            format!("project = {} AND creator = currentUser() ORDER BY created DESC", quoted(&self.api.project));
        let known = match &new.parent {
            Some(parent) => self.below(parent).await?,
            None => self.api.search(&recent, RECENT).await?,
        };
        if let Some(issue) = known.into_iter().find(is_ours) {
            return Ok(issue.key);
        }
        let description = marker::sign(&new.key, cut(&wiki::from_markdown(&new.body), LONGEST));
        let mut fields =
            json!({ "project": { "key": self.api.project }, "summary": title(&new.title), "description": description });
        let mut is_subtask = false;
        if let Some(parent) = &new.parent {
            // The children of an epic on Cloud are ordinary issues.
            is_subtask = self.api.issue(parent).await?.fields.issuetype["hierarchyLevel"].as_i64().unwrap_or(0) < 1;
            fields["parent"] = json!({ "key": parent });
        }
        let types = self.api.types().await?;
        let fitting = || types.iter().filter(|own| own.subtask == is_subtask);
        let named = |name: &str| fitting().find(|own| same(&own.name, name));
        let wanted =
            self.filter.fields.iter().find(|(name, _)| is_type_field(name)).and_then(|(_, value)| named(value));
        let kind: Option<&IssueType> = wanted.or_else(|| TASK_TYPES.into_iter().find_map(named)).or(fitting().next());
        fields["issuetype"] =
            json!({ "id": kind.ok_or_else(|| Error::Refused(english!("tracker.jira_no_type", is_subtask)))?.id });
        if new.matches_filter {
            self.add_filter(&mut fields).await?;
        }
        Ok(self.api.http.write_as::<Keyed>(Method::POST, "/issue", &json!({ "fields": fields })).await?.key)
    }

    /// Jira refuses a field that is not on the project's screen, so only the filter's own are sent.
    async fn add_filter(&self, fields: &mut Value) -> Result<()> {
        if !self.filter.labels.is_empty() {
            fields["labels"] = json!(self.filter.labels);
        }
        if let Some(name) = &self.filter.assignee {
            let key = if self.api.is_cloud().await? { "accountId" } else { "name" };
            fields["assignee"] = json!({ key: self.api.assignee(name).await? });
        }
        for (name, value) in self.filter.fields.iter().filter(|(name, _)| !is_type_field(name)) {
            match name.to_lowercase().as_str() {
                "priority" => fields["priority"] = json!({ "name": value }),
                "component" => fields["components"] = json!([{ "name": value }]),
                _ => return Err(Error::Refused(english!("tracker.jira_filter_not_settable", name))),
            }
        }
        Ok(())
    }
}

fn is_type_field(name: &str) -> bool {
    same(name, "type") || same(name, "issuetype")
}
