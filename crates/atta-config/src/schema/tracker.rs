//! `[tracker]`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};
use toml::Spanned;

use super::forge::{Forge, ForgeKind};
use super::timing::{Cron, Keys, Timing, Zone};
use super::values::{Count, Names, Span, Url, Variable};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// If this is not set, the tickets are the forge's issues.
    pub kind: Option<TrackerKind>,
    pub url: Option<Url>,
    pub api_url: Option<Url>,
    /// A repository, a Redmine project, a Notion database, the key of a Jira project or a Linear team, or a folder.
    pub project: String,
    /// The e-mail address that goes with an API token of Jira Cloud.
    pub user: Option<String>,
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
    cron: Option<Spanned<Cron>>,
    time_zone: Option<Zone>,
    pub(crate) poll: Option<Span>,
}

/// The value of `kind` is the variant's name in lower case.
#[derive(Debug, Clone, Copy, PartialEq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum TrackerKind {
    /// The issues of a forge. The value of `kind` is the forge's kind.
    #[strum(disabled)]
    Forge(ForgeKind),
    Redmine,
    Notion,
    Files,
    Jira,
    Linear,
}

impl TrackerKind {
    /// The variable that holds the token when `token_env` is not set.
    fn default_token_env(self) -> Option<&'static str> {
        match self {
            Self::Redmine => Some("REDMINE_API_KEY"),
            Self::Notion => Some("NOTION_TOKEN"),
            Self::Jira => Some("JIRA_API_TOKEN"),
            Self::Linear => Some("LINEAR_API_KEY"),
            Self::Forge(_) | Self::Files => None,
        }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        ForgeKind::iter().map(Self::Forge).chain(Self::iter())
    }

    pub fn name(self) -> &'static str {
        self.forge().map_or_else(|| self.into(), Into::into)
    }

    fn forge(self) -> Option<ForgeKind> {
        if let Self::Forge(kind) = self { Some(kind) } else { None }
    }
}

impl<'de> Deserialize<'de> for TrackerKind {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| TrackerKind::all().map(TrackerKind::name).collect());
        let name = String::deserialize(value)?;
        Self::all().find(|kind| kind.name() == name).ok_or_else(|| serde::de::Error::unknown_variant(&name, &NAMES))
    }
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

/// Selects the tickets that atta works on.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Filter {
    /// A ticket must have all of them. On Redmine, a label is the name of a category or of a tracker.
    #[serde(deserialize_with = "names")]
    pub labels: Vec<String>,
    /// A name, or "me".
    pub assignee: Option<String>,
    /// Redmine's list parameters, Notion's properties, Jira's fields, Linear's project, or front matter.
    #[serde(deserialize_with = "values_as_text")]
    pub fields: BTreeMap<String, String>,
}

/// The team's names for the stages, in any letter case.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct States {
    #[serde(deserialize_with = "names")]
    pub todo: Vec<String>,
    pub in_progress: Option<String>,
    pub in_review: Option<String>,
    pub merged: Option<String>,
}

/// The names of Notion's properties. A name that is not set is found from the database's schema.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Properties {
    pub status: Option<String>,
    pub parent: Option<String>,
    pub assignee: Option<String>,
    pub labels: Option<String>,
    pub blocked_by: Option<String>,
}

impl Settings {
    /// Returns `None` for a tracker that needs no token, or that uses the forge's.
    pub fn token_env(&self) -> Option<&str> {
        self.token_env.as_ref().map(|name| name.0.as_str()).or_else(|| self.kind?.default_token_env())
    }

    /// Returns true if the tickets are issues on the same server as `forge`.
    pub fn is_on_server_of(&self, forge: &Forge) -> bool {
        self.kind.is_none_or(|kind| kind == TrackerKind::Forge(forge.kind))
            && self.url.as_ref().is_none_or(|url| Some(&*url.0) == forge.url())
    }

    /// Returns true if the tickets are the issues of `forge`'s own repository.
    pub fn is_issues_of(&self, forge: &Forge) -> bool {
        self.is_on_server_of(forge) && (self.project.is_empty() || self.project.eq_ignore_ascii_case(forge.repo()))
    }

    /// Returns true if nothing narrows the list of tickets. A forge's issues always have at least a default label.
    pub fn is_unfiltered(&self) -> bool {
        self.kind.is_some_and(|kind| kind.forge().is_none()) && self.filter == Filter::default()
    }

    /// Returns the filter with its default. On a forge, that is the label `atta`.
    pub fn effective_filter(&self) -> Filter {
        let mut filter = self.filter.clone();
        if self.kind.is_none_or(|kind| kind.forge().is_some()) && filter.labels.is_empty() && filter.assignee.is_none()
        {
            filter.labels.push("atta".to_owned());
        }
        filter
    }

    pub fn parallel(&self) -> usize {
        self.parallel.map_or(1, |count| count.0 as usize)
    }

    /// Returns true if a run that waits for a person still counts towards `parallel`.
    pub fn holds(&self, parallel: usize) -> bool {
        self.hold.unwrap_or(parallel == 1)
    }

    /// Returns true if *in review* may be the status of finished tickets.
    pub fn review_closes(&self) -> bool {
        let States { in_review, merged, .. } = &self.states;
        in_review.as_ref().is_some_and(|name| merged.as_ref().is_none_or(|merged| merged.eq_ignore_ascii_case(name)))
    }

    pub(crate) fn schedule(&self) -> Keys<'_> {
        Keys(self.every, &self.cron, &self.time_zone)
    }

    pub fn timing(&self) -> Timing {
        self.schedule().or_every(Span::minutes(5))
    }
}

fn names<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<String>, D::Error> {
    Ok(Names::deserialize(value)?.0)
}

fn values_as_text<'de, D: Deserializer<'de>>(table: D) -> Result<BTreeMap<String, String>, D::Error> {
    let text = |value: toml::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    Ok(toml::Table::deserialize(table)?.into_iter().map(|(name, value)| (name, text(value))).collect())
}
