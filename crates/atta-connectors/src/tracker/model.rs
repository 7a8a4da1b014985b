//! The model that all trackers are converted to.

use atta_text::english;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub const LARGEST_DOWNLOAD: u64 = crate::http::LARGEST_FILE as u64;

/// How far a ticket is. If one status stands for two stages, it reads as the later stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Todo,
    InProgress,
    InReview,
    /// The ticket is done, or was closed as completed.
    Merged,
    /// The ticket was closed as unwanted, rejected or moved to the trash.
    Dropped,
    /// The ticket has an open status that stands for no stage.
    Other,
}

impl Stage {
    pub fn is_closed(self) -> bool {
        match self {
            Self::Merged | Self::Dropped => true,
            Self::Todo | Self::InProgress | Self::InReview | Self::Other => false,
        }
    }

    pub(super) fn is_listed(self) -> bool {
        match self {
            Self::Todo | Self::InProgress => true,
            Self::InReview | Self::Merged | Self::Dropped | Self::Other => false,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub id: String,
    pub url: String,
    pub title: String,
    /// The body is Markdown or the tracker's own markup, without atta's marker.
    pub body: String,
    pub author: String,
    pub assignees: Vec<String>,
    #[serde(default)]
    pub labels: Vec<String>,
    /// The tracker's own name for the status.
    pub status: String,
    pub stage: Stage,
    /// On GitLab and Gitea, the parent is known only from an open issue's task list. Except in `list`, only the 200
    /// newest issues are searched.
    pub parent: Option<String>,
    pub private: bool,
    pub attachments: Vec<Attachment>,
}

/// What a ticket says outside its text, its labels and its own attachments.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Details {
    /// The name and value of each field that is set. Fields that name people are left out.
    pub fields: Vec<(String, String)>,
    /// The tracker's word for each link, and a reference that `look_up` takes.
    pub links: Vec<(String, String)>,
    /// Further files. One from a comment comes with the comment's author.
    pub files: Vec<(Attachment, Option<String>)>,
}

impl Details {
    pub(super) fn add_field(&mut self, name: &str, value: &str) {
        self.fields.extend((!value.trim().is_empty()).then(|| (name.to_owned(), value.trim().to_owned())));
    }
}

/// A ticket or a pull request that another ticket waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blocker {
    /// What people call it, such as `#2`.
    pub name: String,
    /// The id and the URL, if it is a ticket of this project.
    pub ticket: Option<(String, String)>,
    pub state: BlockerState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockerState {
    Open,
    Closed,
    /// It does not exist, or atta may not see it.
    Unknown,
}

impl BlockerState {
    pub(super) fn of(closed: bool) -> Self {
        if closed { Self::Closed } else { Self::Open }
    }
}

impl Blocker {
    pub(super) fn of(name: String, ticket: Ticket) -> Self {
        Self { name, state: BlockerState::of(ticket.stage.is_closed()), ticket: Some((ticket.id, ticket.url)) }
    }

    pub(super) fn outside(name: String, state: BlockerState) -> Self {
        Self { name, ticket: None, state }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    pub url: String,
    /// The size is zero if the tracker does not give it.
    pub bytes: u64,
}

impl Attachment {
    pub(super) fn check_size(&self) -> Result<()> {
        if self.bytes > LARGEST_DOWNLOAD {
            return Err(Error::Refused(english!(
                "tracker.attachment_too_large",
                name = self.name,
                mib = LARGEST_DOWNLOAD >> 20
            )));
        }
        Ok(())
    }

    /// Checks the size, because a server that requires a login may answer with a login page and a success status.
    pub(super) fn received(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        if self.bytes != 0 && self.bytes != bytes.len() as u64 {
            return Err(Error::Down(english!(
                "tracker.attachment_incomplete",
                name = self.name,
                bytes = self.bytes,
                received = bytes.len()
            )));
        }
        Ok(bytes)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub id: String,
    pub author: String,
    /// The body has no marker.
    pub body: String,
    /// The key is set only if atta's own account wrote the note with a marker.
    pub key: Option<String>,
    /// The key of a marker that another account wrote. Another colony may have done that, but so may anyone.
    pub foreign_key: Option<String>,
    pub private: bool,
    /// The note was written before this time. Only a tracker that hides resolved notes gives it, because there the
    /// notes that remain do not show which question a note follows.
    pub written_by: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Flat,
    Hierarchical,
    /// The data allows no conclusion. The text says why, and what to configure.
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
    /// If true, the ticket gets the filter's labels, assignee and fields.
    pub matches_filter: bool,
}
