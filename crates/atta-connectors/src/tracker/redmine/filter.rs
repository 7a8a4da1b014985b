//! Converts the filter to Redmine's list parameters, and to the fields of a new issue.

use atta_text::english;
use serde_json::{Value, json};

use super::Redmine;
use crate::http::encode;
use crate::json::Lenient;
use crate::tracker::common::{same, unknown};
use crate::{Error, Result};

impl Redmine {
    /// Returns the filter's labels and assignee, each as the name of an issue's field and an id.
    async fn terms(&self) -> Result<Vec<(&'static str, u64)>> {
        let project = if self.filter.labels.is_empty() { Value::Null } else { self.api.project().await? };
        let lists = [("category", "issue_categories"), ("tracker", "trackers")];
        let all = || lists.iter().flat_map(|(field, list)| project[list].items().iter().map(|one| (*field, one)));
        let mut terms = Vec::new();
        for label in &self.filter.labels {
            let found = all().find(|(_, one)| same(one["name"].text(), label));
            let (field, one) =
                found.ok_or_else(|| unknown("category or tracker", label, all().map(|(_, one)| one["name"].text())))?;
            terms.push((field, one.number("id")?));
        }
        if let Some(name) = &self.filter.assignee {
            terms.push(("assigned_to", self.api.assignee(name).await?));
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
                Ok(self.api.http.get(&path).await.or_else(unless_refused)?["total_count"].as_u64().unwrap_or_default())
            };
            if count("*").await? + count("!*").await? > self.count_all().await? {
                return Err(Error::Refused(english!("tracker.redmine_bad_filter", name = format!("{name:?}"))));
            }
        }
        Ok(())
    }

    async fn count_all(&self) -> Result<u64> {
        self.api.http.get(&format!("{}/issues.json?status_id=*&limit=1", self.api.path)).await?.number("total_count")
    }

    /// Lists the matching issues that are to do or in progress, oldest first.
    pub(super) async fn matching(&self) -> Result<Vec<Value>> {
        self.api.sign_in().await?;
        self.check_fields().await?;
        let (statuses, terms, project) = (self.statuses().await?, self.terms().await?, self.api.project_id().await?);
        statuses.check_names()?;
        let wanted: Vec<_> = statuses.listed().map(|status| status.id.as_str()).collect();
        let mut parameters = self.filter.fields.clone();
        parameters.entry("status_id".into()).or_insert(wanted.join("|"));
        for (field, id) in &terms {
            parameters.entry(format!("{field}_id")).or_insert(id.to_string());
        }
        let query: String =
            parameters.iter().map(|(name, value)| format!("{}={}&", encode(name), encode(value))).collect();
        let mut issues = self
            .api
            .pages(&format!("{}/issues.json?{query}sort=id&include=attachments", self.api.path), "issues")
            .await?;
        // A saved query overrides the other parameters, and Redmine also lists the issues of subprojects.
        issues.retain(|issue| {
            issue["project"]["id"] == project
                && statuses.stage(issue["status"]["name"].text()).is_listed()
                && terms.iter().all(|(field, id)| issue[field]["id"] == *id)
        });
        issues.sort_by_key(|issue| issue["id"].as_u64());
        issues.dedup_by_key(|issue| issue["id"].as_u64());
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
                None if name == "assigned_to_id" && value == "me" => issue[name] = self.api.me().await?["id"].clone(),
                None if name.ends_with("_id") && name != "query_id" && value.parse::<u64>().is_ok() => {
                    issue[name] = json!(value)
                }
                None => {}
            }
        }
        for (field, id) in self.terms().await? {
            issue[format!("{field}_id")] = json!(id);
        }
        Ok(())
    }
}

/// If Redmine rejects a parameter's value, it knows the parameter.
fn unless_refused(error: Error) -> Result<Value> {
    if matches!(error, Error::Refused(_)) { Ok(Value::Null) } else { Err(error) }
}
