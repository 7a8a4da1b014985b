//! Redmine's replies. Redmine leaves out a field that is not set, and a list that the request did not `include`.

use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
pub struct Id {
    pub id: u64,
}

/// A reference to a user, a group, a status, a tracker or a category.
#[derive(Deserialize)]
pub struct Named {
    pub id: u64,
    pub name: String,
}

#[derive(Deserialize)]
pub struct Me {
    pub id: u64,
    pub login: String,
    #[serde(default)]
    pub admin: bool,
}

#[derive(Deserialize)]
pub struct Account {
    /// Not every account may see another's login.
    pub login: Option<String>,
}

#[derive(Deserialize)]
pub struct Project {
    pub id: u64,
    #[serde(default)]
    pub trackers: Vec<Named>,
    #[serde(default)]
    pub issue_categories: Vec<Named>,
}

#[derive(Deserialize)]
pub struct Status {
    pub id: u64,
    pub name: String,
    #[serde(default)]
    pub is_closed: bool,
}

/// The fields beside the list in one page of a list.
#[derive(Deserialize)]
pub struct Paging {
    pub total_count: usize,
    pub offset: usize,
}

/// A membership has either a user or a group.
#[derive(Deserialize)]
pub struct Membership {
    pub user: Option<Named>,
    pub group: Option<Named>,
    pub roles: Vec<Id>,
}

#[derive(Deserialize)]
pub struct Role {
    pub permissions: Vec<String>,
}

#[derive(Deserialize)]
pub struct Upload {
    pub token: String,
}

#[derive(Deserialize)]
pub struct Issue {
    pub id: u64,
    pub project: Id,
    pub tracker: Id,
    pub status: Named,
    pub subject: String,
    pub description: Option<String>,
    pub category: Option<Named>,
    pub parent: Option<Id>,
    pub author: Option<Named>,
    pub assigned_to: Option<Named>,
    #[serde(default)]
    pub is_private: bool,
    #[serde(default)]
    pub attachments: Vec<File>,
    #[serde(default)]
    pub journals: Vec<Journal>,
    #[serde(default)]
    pub watchers: Vec<Named>,
    #[serde(default)]
    pub relations: Vec<Relation>,
}

/// Redmine stores "blocked by" and "follows" as their opposites, with the two issues swapped.
#[derive(Deserialize)]
pub struct Relation {
    pub issue_id: u64,
    issue_to_id: u64,
    relation_type: String,
}

impl Relation {
    pub fn holds_up(&self, issue: u64) -> bool {
        self.issue_to_id == issue && matches!(self.relation_type.as_str(), "blocks" | "precedes")
    }
}

impl Issue {
    pub fn parent_id(&self) -> Option<u64> {
        self.parent.map(|parent| parent.id)
    }
}

#[derive(Deserialize)]
pub struct File {
    pub id: u64,
    pub filename: String,
    pub filesize: u64,
}

/// One change to an issue: a note, changed fields, or both.
#[derive(Deserialize)]
pub struct Journal {
    pub id: u64,
    pub user: Option<Named>,
    pub notes: Option<String>,
    #[serde(default)]
    pub private_notes: bool,
    #[serde(default)]
    pub details: Vec<Detail>,
}

impl Journal {
    /// Returns the names of the files that the change attached.
    pub fn attached(&self) -> impl Iterator<Item = &str> {
        let files = self.details.iter().filter(|detail| detail.is_attachment());
        files.map(|detail| detail.new_value.as_deref().unwrap_or_default())
    }
}

#[derive(Deserialize)]
pub struct Detail {
    property: String,
    pub name: String,
    new_value: Option<String>,
}

impl Detail {
    pub fn is_attachment(&self) -> bool {
        self.property == "attachment"
    }
}

impl Me {
    pub fn is(&self, user: Option<&Named>) -> bool {
        user.is_some_and(|user| user.id == self.id)
    }
}
