//! `[tracker]`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use super::values::{Count, Names, Span, Url, Variable};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Tracker {
    /// Without one, the forge's.
    pub kind: Option<TrackerKind>,
    pub url: Option<Url>,
    pub api_url: Option<Url>,
    /// A repository, a Redmine project, a Notion database or a folder.
    #[serde(alias = "repo", alias = "database", alias = "dir")]
    pub project: String,
    token_env: Option<Variable>,
    pub filter: Filter,
    pub states: States,
    pub properties: Properties,
    pub shape: Option<Shape>,
    pub markup: Option<Markup>,
    pub flow: Option<String>,
    parallel: Option<Count>,
    hold: Option<bool>,
    every: Option<Span>,
    pub(crate) poll: Option<Span>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrackerKind {
    Github,
    Gitlab,
    #[serde(alias = "forgejo")]
    Gitea,
    Notion,
    Redmine,
    Files,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Flat,
    Hierarchical,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Markup {
    Markdown,
    Textile,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Filter {
    #[serde(alias = "label")]
    pub labels: Names,
    pub assignee: Option<String>,
    pub fields: BTreeMap<String, toml::Value>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct States {
    pub todo: Names,
    pub in_progress: Option<String>,
    pub in_review: Option<String>,
    pub merged: Option<String>,
}

/// Notion's.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Properties {
    pub status: Option<String>,
    pub parent: Option<String>,
    pub assignee: Option<String>,
    pub labels: Option<String>,
}

impl Tracker {
    /// `None` for the forge's own, and for files.
    pub fn token_env(&self) -> Option<&str> {
        let usual = match self.kind {
            Some(TrackerKind::Notion) => Some("NOTION_TOKEN"),
            Some(TrackerKind::Redmine) => Some("REDMINE_API_KEY"),
            _ => None,
        };
        self.token_env.as_ref().map(|name| name.0.as_str()).or(usual)
    }

    pub fn parallel(&self) -> usize {
        self.parallel.map_or(1, |count| count.0 as usize)
    }

    /// Whether a unit that waits for a person keeps its place.
    pub fn holds(&self) -> bool {
        self.hold.unwrap_or(true)
    }

    /// Whether *in review* may be the tracker's done status.
    pub fn review_closes(&self) -> bool {
        let States { in_review, merged, .. } = &self.states;
        in_review.as_ref().is_some_and(|name| merged.as_ref().is_none_or(|merged| merged.eq_ignore_ascii_case(name)))
    }

    pub fn every(&self) -> Duration {
        self.every.unwrap_or(Span::minutes(5)).0
    }
}
