//! What all trackers have in common.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, forge};

#[derive(Debug, Clone)]
pub struct Settings {
    pub source: Source,
    pub filter: Filter,
    pub states: States,
}

#[derive(Clone)]
pub enum Source {
    Forge(forge::Settings),
    /// `textile` is the site's markup, which the API does not reveal.
    Redmine {
        url: String,
        project: String,
        key: String,
        textile: bool,
    },
    /// `api_url` ends in `/v1`. `database` is the id or URL of a database or a data source.
    Notion {
        api_url: Option<String>,
        token: String,
        database: String,
        properties: NotionProperties,
    },
    Files {
        dir: PathBuf,
    },
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Forge(settings) => settings.fmt(f),
            Self::Redmine { url, project, .. } => write!(f, "Redmine({url}, {project})"),
            Self::Notion { database, .. } => write!(f, "Notion({database})"),
            Self::Files { dir } => write!(f, "Files({dir:?})"),
        }
    }
}

/// A name that is absent is found from the schema.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NotionProperties {
    pub status: Option<String>,
    pub parent: Option<String>,
    pub assignee: Option<String>,
    pub labels: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    /// All of them. On Redmine, a label is the name of a category or a tracker.
    pub labels: Vec<String>,
    /// "me", or a name.
    pub assignee: Option<String>,
    /// Redmine's list parameters, Notion's properties, or front matter.
    pub fields: BTreeMap<String, String>,
}

impl Filter {
    /// A forgotten filter must not hand a whole project to agents.
    pub(super) fn require(&self) -> Result<()> {
        let mut terms = self.labels.iter().chain(&self.assignee).chain(self.fields.values()).peekable();
        if terms.peek().is_none() || terms.any(|term| term.trim().is_empty()) {
            return Err(Error::Refused(
                "the tracker's filter, or a part of it, is empty and would match every ticket".into(),
            ));
        }
        Ok(())
    }
}

/// The team's names, in any letter case.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct States {
    pub todo: Vec<String>,
    pub in_progress: Option<String>,
    pub in_review: Option<String>,
    pub merged: Option<String>,
}

/// A status that is the name of two stages reads as the later one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Todo,
    InProgress,
    InReview,
    /// Done, or closed as completed.
    Merged,
    /// Closed as unwanted, rejected or trashed.
    Dropped,
    /// An open status that is not mapped.
    Other,
}

impl Stage {
    pub(super) fn is_listed(self) -> bool {
        matches!(self, Self::Todo | Self::InProgress)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub id: String,
    pub url: String,
    pub title: String,
    /// Markdown or the tracker's own markup, without our marker.
    pub body: String,
    pub author: String,
    pub assignees: Vec<String>,
    /// The tracker's own name.
    pub status: String,
    pub stage: Stage,
    /// GitLab and Gitea know it only from an open parent's task list. Outside a listing, only the 200 newest are read.
    pub parent: Option<String>,
    pub private: bool,
    pub attachments: Vec<Attachment>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    pub url: String,
    /// Zero where the tracker does not say.
    pub bytes: u64,
}

impl Attachment {
    pub(super) fn check_size(&self) -> Result<()> {
        if self.bytes > super::LARGEST_DOWNLOAD {
            return Err(Error::Refused(format!("{} is larger than {} MiB", self.name, super::LARGEST_DOWNLOAD >> 20)));
        }
        Ok(())
    }

    /// A server that wants a login answers with a page, and calls that a success.
    pub(super) fn received(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        if self.bytes != 0 && self.bytes != bytes.len() as u64 {
            return Err(Error::Down(format!("{} has {} bytes, but {} came", self.name, self.bytes, bytes.len())));
        }
        Ok(bytes)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub id: String,
    pub author: String,
    /// Without our marker.
    pub body: String,
    /// Only when our own account wrote it with our marker.
    pub key: Option<String>,
    pub private: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Flat,
    Hierarchical,
    /// Why, and what to configure.
    Unclear(String),
}

impl Shape {
    pub(super) fn of(has_parents: bool) -> Self {
        if has_parents { Self::Hierarchical } else { Self::Flat }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewTicket {
    pub key: String,
    pub title: String,
    pub body: String,
    pub parent: Option<String>,
    /// It gets the filter's labels, assignee and fields.
    pub matches_filter: bool,
}
