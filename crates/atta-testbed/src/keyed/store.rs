//! The tickets, comments and files of a mock Jira or Linear.

use crate::{Answer, Asked, Said};

pub const TOKEN: &str = "lin_api_only-for-tests";
/// Each comes with its category.
pub const JIRA_STATUSES: [(&str, &str); 4] =
    [("To Do", "new"), ("In Progress", "indeterminate"), ("In Review", "indeterminate"), ("Done", "done")];
/// Each comes with its type. People's tickets start in the first, and the team's default is the backlog.
pub const LINEAR_STATES: [(&str, &str); 6] = [
    ("Todo", "unstarted"),
    ("Backlog", "backlog"),
    ("In Progress", "started"),
    ("In Review", "started"),
    ("Done", "completed"),
    ("Canceled", "canceled"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum KeyedKind {
    JiraCloud,
    JiraDataCenter,
    Linear,
}

/// `stranger` is a guest on Linear, and cannot be assigned on Jira.
pub const USERS: [&str; 3] = ["atta", "owner", "stranger"];
/// Small pages make every list go on.
pub const PAGE: usize = 2;

#[derive(Default)]
pub struct Issue {
    pub title: String,
    pub body: String,
    pub author: String,
    pub assignee: Option<String>,
    pub labels: Vec<String>,
    pub status: String,
    pub is_unwanted: bool,
    pub is_restricted: bool,
    /// Issues are known by their numbers, which count from 1.
    pub parent: Option<usize>,
    pub blockers: Vec<usize>,
}

pub struct Comment {
    pub id: usize,
    pub issue: usize,
    pub said: Said,
}

pub struct Store {
    pub kind: KeyedKind,
    pub url: String,
    /// Another host, to which Jira Cloud and Linear send their clients for files.
    pub storage_url: String,
    pub issues: Vec<Issue>,
    pub comments: Vec<Comment>,
    /// Each is an issue's number, a name and the content.
    pub files: Vec<(usize, String, Vec<u8>)>,
    pub is_read_only: bool,
    /// The next request meets the rate limit.
    pub is_limited: bool,
    pub exchanges: Vec<(Asked, Answer)>,
}

pub fn number_of(key: &str) -> Option<usize> {
    key.strip_prefix("SHOP-")?.parse().ok()
}

impl Store {
    pub fn find(&self, key: &str) -> Option<usize> {
        number_of(key).filter(|number| (1..=self.issues.len()).contains(number))
    }

    pub fn statuses(&self) -> &'static [(&'static str, &'static str)] {
        if self.kind == KeyedKind::Linear { &LINEAR_STATES } else { &JIRA_STATUSES }
    }

    pub fn comment(&mut self, issue: usize, author: &str, body: &str) -> usize {
        let id = self.exchanges.len() + self.comments.last().map_or(1, |last| last.id + 1);
        self.comments.push(Comment { id, issue, said: Said { author: author.into(), body: body.into() } });
        id
    }

    /// Gives the place of the status in the workflow.
    pub fn status_of(&self, issue: &Issue) -> usize {
        self.statuses().iter().position(|(name, _)| *name == issue.status).unwrap()
    }
}

pub fn account(kind: KeyedKind, user: &str) -> String {
    let place = USERS.iter().position(|own| *own == user).filter(|_| kind == KeyedKind::JiraCloud);
    place.map_or(user.into(), |place| format!("5b10a2844c20165700ede21{place}"))
}
