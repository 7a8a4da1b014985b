//! Parents and children: sub-issues on GitHub, and task lists elsewhere.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Issues, body};
use crate::error::Found;
use crate::forge::Kind;
use crate::http::Method;
use crate::json::Lenient;
use crate::{Error, Result};

impl Issues {
    pub(super) fn tasks(&self, issue: &Value) -> Vec<u64> {
        if self.api.kind == Kind::Github {
            return Vec::new();
        }
        let mut tasks = body::tasks(&self.settings, self.body(issue));
        tasks.retain(|child| Ok(*child) != self.api.number(issue));
        tasks
    }

    /// By child. `open` is newest first, so that the oldest claim wins.
    pub(super) async fn parents(&self, open: &[Value], wanted: impl Fn(u64) -> bool) -> Result<HashMap<u64, u64>> {
        let mut parents = HashMap::new();
        for issue in open {
            let children: Vec<_> = self.tasks(issue).into_iter().filter(|child| wanted(*child)).collect();
            if children.is_empty() {
                continue;
            }
            // Anyone can file an issue with a task list, and must not adopt the team's tickets by it.
            let chosen = self.filter.require().is_ok() && self.matches(issue).await?;
            if chosen || self.forge.may_write(self.author(issue)).await.granted()? != Some(false) {
                let parent = self.api.number(issue)?;
                parents.extend(children.into_iter().map(|child| (child, parent)));
            }
        }
        Ok(parents)
    }

    pub(super) async fn children_of(&self, parent: &Value) -> Result<Vec<Value>> {
        let (number, mut children) = (self.api.number(parent)?, Vec::new());
        for child in self.tasks(parent) {
            children.extend(self.api.item(child).await?);
        }
        if self.api.kind == Kind::Github {
            // Older Enterprise Servers have neither the summary nor the route.
            let listed = self.api.http.pages(&format!("{}/sub_issues?per_page=100", self.api.path(number)), "").await;
            children =
                if parent["sub_issues_summary"].is_null() { listed.found()?.unwrap_or_default() } else { listed? };
            if let Some(foreign) = children.iter().find(|child| child["repository_url"] != parent["repository_url"]) {
                let url = foreign["html_url"].text();
                return Err(Error::Refused(format!("#{number} has a sub-issue in another repository, {url}")));
            }
        }
        Ok(children)
    }

    pub(super) async fn adopt(&self, parent: u64, child: &Value) -> Result<()> {
        if self.api.kind == Kind::Github {
            let (path, fields) =
                (format!("{}/sub_issues", self.api.path(parent)), json!({ "sub_issue_id": child.number("id")? }));
            return self.api.http.write(Method::POST, &path, &fields).await.map(drop);
        }
        // Read afresh, since the whole body is written back.
        let (child, before) = (self.api.number(child)?, self.api.issue(parent).await?);
        self.api.edit(parent, json!({ self.api.body_field(): body::with_task(self.body(&before), child) })).await?;
        if !self.tasks(&self.api.issue(parent).await?).contains(&child) {
            return Err(Error::Refused(format!("#{child} was filed, but the task list of #{parent} does not show it")));
        }
        Ok(())
    }
}

/// One in another repository has no id here.
pub fn github_parent(issue: &Value) -> Option<u64> {
    issue["parent_issue_url"]
        .text()
        .strip_prefix(issue["repository_url"].text())?
        .strip_prefix("/issues/")?
        .parse()
        .ok()
}
