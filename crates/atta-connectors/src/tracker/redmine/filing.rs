//! Files an issue once, even if a request of a worker that has crashed arrives late.

use atta_text::english;
use serde_json::json;

use super::wire::Issue;
use super::{Redmine, mark, unmark};
use crate::forge::common::title;
use crate::http::Method;
use crate::json::wrapped;
use crate::tracker::marker::LONGEST;
use crate::tracker::{NewTicket, Stage};
use crate::{Error, Result, cut};

impl Redmine {
    /// Every worker keeps the oldest issue with the key, and closes the others.
    pub(super) async fn file_once(&self, new: &NewTicket, parent: Option<u64>) -> Result<Issue> {
        let mut alike = self.filed(&new.key, parent).await?;
        if alike.is_empty() {
            let own = self.file(new, parent).await?;
            alike = self.filed(&new.key, parent).await?;
            alike.push(own);
        }
        alike.sort_by_key(|issue| issue.id);
        alike.dedup_by_key(|issue| issue.id);
        let oldest = alike.remove(0);
        for twin in alike {
            self.close_twin(twin.id, oldest.id).await?;
        }
        Ok(oldest)
    }

    async fn filed(&self, key: &str, parent: Option<u64>) -> Result<Vec<Issue>> {
        let mut found = match parent {
            Some(parent) => self.subtasks(&[self.api.issue(parent, "").await?.id]).await?,
            None => Vec::new(),
        };
        let recent = format!("{}/issues.json?author_id=me&status_id=*&sort=id:desc&limit=100", self.api.path);
        found.append(&mut self.api.get(&recent, "issues").await?);
        let me = self.api.me().await?;
        found.retain(|issue| unmark(&issue.description, me.is(issue.author.as_ref())).0.as_deref() == Some(key));
        Ok(found)
    }

    async fn file(&self, new: &NewTicket, parent: Option<u64>) -> Result<Issue> {
        let description = mark(&new.key, cut(&self.markup(&new.body), LONGEST));
        let mut issue = json!({ "subject": title(&new.title), "description": description });
        if new.matches_filter {
            self.fill(&mut issue).await?;
        }
        issue["project_id"] = json!(self.api.project_id().await?);
        issue["status_id"] = json!(self.statuses().await?.target(Stage::Todo)?.id);
        issue["parent_issue_id"] = json!(parent);
        wrapped(self.api.http.write(Method::POST, "/issues.json", &json!({ "issue": issue })).await?, "issue")
    }

    /// The default workflow lets a developer close an issue, but not reject it. So both are tried.
    async fn close_twin(&self, twin: u64, oldest: u64) -> Result<()> {
        let statuses = self.statuses().await?;
        let mut note = english!("tracker.twin_note", oldest);
        let mut targets = [Stage::Dropped, Stage::Merged].into_iter().filter_map(|stage| statuses.target(stage).ok());
        let mut written = Ok(());
        while !statuses.stage(&self.api.issue(twin, "").await?.status.name).is_closed() {
            let Some(target) = targets.next() else {
                return written.and(Err(Error::Refused(english!("tracker.twin_stays", twin, oldest))));
            };
            // An error is harmless if another worker has closed the twin at the same moment.
            let fields = json!({ "status_id": target.id, "parent_issue_id": "", "notes": std::mem::take(&mut note) });
            written = self.update(twin, fields).await;
        }
        Ok(())
    }
}
