//! Converts the filter to Redmine's list parameters, and to the fields of a new issue.

use atta_text::english;
use serde_json::{Value, json};

use super::Redmine;
use super::wire::{Issue, Named};
use crate::http::encode;
use crate::tracker::common::{same, unknown};
use crate::{Error, Result};

/// A field of an issue that the filter's labels or its assignee stand for.
#[derive(Clone, Copy)]
enum Field {
    Category,
    Tracker,
    Assignee,
}

impl Field {
    fn parameter(self) -> &'static str {
        match self {
            Self::Category => "category_id",
            Self::Tracker => "tracker_id",
            Self::Assignee => "assigned_to_id",
        }
    }

    fn of(self, issue: &Issue) -> Option<u64> {
        match self {
            Self::Category => issue.category.as_ref().map(|category| category.id),
            Self::Tracker => Some(issue.tracker.id),
            Self::Assignee => issue.assigned_to.as_ref().map(|user| user.id),
        }
    }
}

impl Redmine {
    /// Returns the filter's labels and assignee, each as a field and an id.
    async fn terms(&self) -> Result<Vec<(Field, u64)>> {
        let mut all: Vec<(Field, Named)> = Vec::new();
        if !self.filter.labels.is_empty() {
            let project = self.api.project().await?;
            all.extend(project.issue_categories.into_iter().map(|one| (Field::Category, one)));
            all.extend(project.trackers.into_iter().map(|one| (Field::Tracker, one)));
        }
        let mut terms = Vec::new();
        for label in &self.filter.labels {
            let found = all.iter().find(|(_, one)| same(&one.name, label));
            let names = all.iter().map(|(_, one)| one.name.as_str());
            let (field, one) = found.ok_or_else(|| unknown("category or tracker", label, names))?;
            terms.push((*field, one.id));
        }
        if let Some(name) = &self.filter.assignee {
            terms.push((Field::Assignee, self.api.assignee(name).await?));
        }
        Ok(terms)
    }

    /// Redmine ignores an unknown parameter. Such a parameter shows itself by matching all issues both as "set" and as
    /// "not set".
    async fn check_fields(&self) -> Result<()> {
        for name in self
            .filter
            .fields
            .keys()
            .filter(|name| !matches!(name.as_str(), "query_id" | "status_id" | "subproject_id"))
        {
            let count = async |value| {
                let path = format!("{}/issues.json?status_id=*&limit=1&{}={value}", self.api.path, encode(name));
                self.api.get(&path, "total_count").await.or_else(unless_refused)
            };
            if count("*").await? + count("!*").await? > self.count_all().await? {
                return Err(Error::Refused(english!("tracker.redmine_bad_filter", name = format!("{name:?}"))));
            }
        }
        Ok(())
    }

    async fn count_all(&self) -> Result<u64> {
        self.api.get(&format!("{}/issues.json?status_id=*&limit=1", self.api.path), "total_count").await
    }

    /// Lists the matching issues that are to do or in progress, oldest first.
    pub(super) async fn matching(&self) -> Result<Vec<Issue>> {
        self.api.sign_in().await?;
        self.check_fields().await?;
        let (statuses, terms, project) = (self.statuses().await?, self.terms().await?, self.api.project_id().await?);
        statuses.check_names()?;
        let wanted: Vec<_> = statuses.listed().map(|status| status.id.as_str()).collect();
        let mut parameters = self.filter.fields.clone();
        parameters.entry("status_id".into()).or_insert(wanted.join("|"));
        for (field, id) in &terms {
            parameters.entry(field.parameter().into()).or_insert(id.to_string());
        }
        let query: String =
            parameters.iter().map(|(name, value)| format!("{}={}&", encode(name), encode(value))).collect();
        let mut issues: Vec<Issue> = self
            .api
            .pages(&format!("{}/issues.json?{query}sort=id&include=attachments", self.api.path), "issues")
            .await?;
        // A saved query overrides the other parameters, and Redmine also lists the issues of subprojects.
        issues.retain(|issue| {
            issue.project.id == project
                && statuses.stage(&issue.status.name).is_listed()
                && terms.iter().all(|(field, id)| field.of(issue) == Some(*id))
        });
        issues.sort_by_key(|issue| issue.id);
        issues.dedup_by_key(|issue| issue.id);
        Ok(issues)
    }

    /// Sets the fields that the filter asks for. A saved query and a comparison give no single value, so they are left
    /// out.
    pub(super) async fn fill(&self, issue: &mut Value) -> Result<()> {
        for (name, value) in
            self.filter.fields.iter().filter(|(_, value)| !value.starts_with(['!', '*', '<', '>', '~']))
        {
            let value = value.trim_start_matches('=').split('|').next().unwrap_or_default();
            match name.strip_prefix("cf_") {
                Some(id) => issue["custom_field_values"][id] = json!(value),
                None if name == "assigned_to_id" && value == "me" => issue[name] = json!(self.api.me().await?.id),
                None if name.ends_with("_id") && name != "query_id" && value.parse::<u64>().is_ok() => {
                    issue[name] = json!(value)
                }
                None => {}
            }
        }
        for (field, id) in self.terms().await? {
            issue[field.parameter()] = json!(id);
        }
        Ok(())
    }
}

/// If Redmine rejects a parameter's value, it knows the parameter.
fn unless_refused(error: Error) -> Result<u64> {
    if matches!(error, Error::Refused(_)) { Ok(0) } else { Err(error) }
}
