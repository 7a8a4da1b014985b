//! Parents and children: sub-issues on GitHub, and task lists elsewhere.

use std::collections::HashMap;

use atta_text::english;
use serde_json::json;

use super::wire::Issue;
use super::{Issues, body};
use crate::error::Found;
use crate::http::Method;
use crate::tracker::common::require_filter;
use crate::{Error, Result};

impl Issues {
    pub(super) fn tasks(&self, issue: &Issue) -> Vec<u64> {
        if self.api.has_sub_issues() {
            return Vec::new();
        }
        let mut tasks = body::tasks(&self.settings, &issue.body);
        tasks.retain(|child| *child != issue.number);
        tasks
    }

    /// Maps each wanted child to its parent. `open` is sorted newest first, so the oldest parent wins.
    pub(super) async fn parents(&self, open: &[Issue], wanted: impl Fn(u64) -> bool) -> Result<HashMap<u64, u64>> {
        let mut parents = HashMap::new();
        for issue in open {
            let children: Vec<_> = self.tasks(issue).into_iter().filter(|child| wanted(*child)).collect();
            if children.is_empty() {
                continue;
            }
            // Anyone can file an issue with a task list. That must not make it the parent of the team's tickets.
            let chosen = require_filter(&self.filter).is_ok() && self.matches(issue).await?;
            if chosen || self.forge.may_write(&issue.author).await.granted()? != Some(false) {
                let parent = issue.number;
                parents.extend(children.into_iter().map(|child| (child, parent)));
            }
        }
        Ok(parents)
    }

    pub(super) async fn children_of(&self, parent: &Issue) -> Result<Vec<Issue>> {
        let (number, mut children) = (parent.number, Vec::new());
        for child in self.tasks(parent) {
            children.extend(self.api.item(child).await?);
        }
        if self.api.has_sub_issues() {
            // Older Enterprise Servers have neither the summary nor the route.
            let listed = self.api.http.pages(&format!("{}/sub_issues?per_page=100", self.api.path(number)), "").await;
            children = Issue::read_all(
                self.api.kind,
                if parent.sub_issues.is_none() { listed.found()?.unwrap_or_default() } else { listed? },
            )?;
            if let Some(foreign) = children.iter().find(|child| child.repository != parent.repository) {
                let url = &foreign.url;
                return Err(Error::Refused(english!("tracker.foreign_sub_issue", number, url)));
            }
        }
        Ok(children)
    }

    pub(super) async fn adopt(&self, parent: u64, child: &Issue) -> Result<()> {
        if self.api.has_sub_issues() {
            let (path, fields) = (format!("{}/sub_issues", self.api.path(parent)), json!({ "sub_issue_id": child.id }));
            return self.api.http.write(Method::POST, &path, &fields).await.map(drop);
        }
        // The parent is read again, because its whole body is written back.
        let (child, before) = (child.number, self.api.issue(parent).await?);
        self.api.edit(parent, json!({ self.api.body_field(): body::with_task(&before.body, child) })).await?;
        if !self.tasks(&self.api.issue(parent).await?).contains(&child) {
            return Err(Error::Refused(english!("tracker.not_in_task_list", child, parent)));
        }
        Ok(())
    }
}
