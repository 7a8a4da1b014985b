//! The forges' replies about issues, and their conversion to one form.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::Result;
use crate::forge::ForgeKind;
use crate::forge::common::{WireComment, convert, some};
use crate::json::{nullable, typed};
use crate::tracker::common::same;

#[derive(Clone, Default)]
pub struct Issue {
    /// The forge's internal id. GitHub links sub-issues by it.
    pub id: u64,
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: String,
    pub assignees: Vec<String>,
    pub labels: Vec<Label>,
    pub closed: bool,
    /// Whether it was closed as not planned or as a duplicate. It is `None` if the forge does not say.
    pub unwanted: Option<bool>,
    pub private: bool,
    /// Only Gitea lists attachments.
    pub assets: Vec<Asset>,
    /// The repository's URL in the API. Only GitHub gives this and the next two fields.
    pub repository: Option<String>,
    /// A parent in another repository is left out.
    pub parent: Option<u64>,
    /// The number of sub-issues. Older Enterprise Servers do not give it.
    pub sub_issues: Option<u64>,
}

impl Issue {
    /// Returns `None` for a pull request, which GitHub and Gitea also treat as an issue.
    pub fn read(kind: ForgeKind, reply: Value) -> Result<Option<Self>> {
        Ok(match kind {
            ForgeKind::Gitlab => Some(typed::<GitlabIssue>(reply)?.into()),
            ForgeKind::Github | ForgeKind::Gitea => {
                Some(typed::<GithubIssue>(reply)?).filter(|issue| issue.pull_request.is_none()).map(Into::into)
            }
        })
    }

    /// Leaves out pull requests, and the nulls that stand for issues which Gitea cannot load.
    pub fn read_all(kind: ForgeKind, replies: Vec<Value>) -> Result<Vec<Self>> {
        let loaded = replies.into_iter().filter(|reply| !reply.is_null());
        loaded.filter_map(|reply| Self::read(kind, reply).transpose()).collect()
    }

    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| same(&label.name, name))
    }
}

#[derive(Clone, Deserialize)]
#[serde(from = "WireLabel")]
pub struct Label {
    /// Gitea needs the id to add or remove a label.
    pub id: Option<u64>,
    pub name: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum WireLabel {
    Name(String),
    Object { id: Option<u64>, name: String },
}

impl From<WireLabel> for Label {
    fn from(label: WireLabel) -> Self {
        match label {
            WireLabel::Name(name) => Self { id: None, name },
            WireLabel::Object { id, name } => Self { id, name },
        }
    }
}

#[derive(Clone, Deserialize)]
pub struct Asset {
    pub name: String,
    pub uuid: String,
    pub size: u64,
}

#[derive(Default, Deserialize)]
struct GithubUser {
    login: String,
}

impl From<GithubUser> for String {
    fn from(user: GithubUser) -> Self {
        user.login
    }
}

#[derive(Default, Deserialize)]
struct GitlabUser {
    username: String,
}

impl From<GitlabUser> for String {
    fn from(user: GitlabUser) -> Self {
        user.username
    }
}

/// Gitea uses this form too.
#[derive(Deserialize)]
struct GithubIssue {
    id: u64,
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    #[serde(deserialize_with = "nullable")]
    user: GithubUser,
    assignees: Option<Vec<GithubUser>>,
    #[serde(deserialize_with = "nullable")]
    labels: Vec<Label>,
    state: String,
    state_reason: Option<String>,
    pull_request: Option<IgnoredAny>,
    assets: Option<Vec<Asset>>,
    repository_url: Option<String>,
    parent_issue_url: Option<String>,
    sub_issues_summary: Option<SubIssues>,
}

#[derive(Deserialize)]
struct SubIssues {
    total: u64,
}

impl From<GithubIssue> for Issue {
    fn from(issue: GithubIssue) -> Self {
        let parent = issue.parent_issue_url.as_deref().zip(issue.repository_url.as_deref());
        Self {
            parent: parent.and_then(|(url, home)| url.strip_prefix(home)?.strip_prefix("/issues/")?.parse().ok()),
            id: issue.id,
            number: issue.number,
            url: issue.html_url,
            title: issue.title,
            body: issue.body.unwrap_or_default(),
            author: issue.user.login,
            assignees: convert(issue.assignees.unwrap_or_default()),
            labels: issue.labels,
            closed: issue.state == "closed",
            unwanted: some(issue.state_reason).map(|reason| matches!(reason.as_str(), "not_planned" | "duplicate")),
            private: false,
            assets: issue.assets.unwrap_or_default(),
            repository: issue.repository_url,
            sub_issues: issue.sub_issues_summary.map(|summary| summary.total),
        }
    }
}

#[derive(Deserialize)]
struct GitlabIssue {
    id: u64,
    iid: u64,
    web_url: String,
    title: String,
    #[serde(deserialize_with = "nullable")]
    description: String,
    #[serde(deserialize_with = "nullable")]
    author: GitlabUser,
    assignees: Vec<GitlabUser>,
    labels: Vec<Label>,
    state: String,
    confidential: Option<bool>,
    #[serde(rename = "_links")]
    links: Option<GitlabLinks>,
}

#[derive(Deserialize)]
struct GitlabLinks {
    closed_as_duplicate_of: Option<String>,
}

impl From<GitlabIssue> for Issue {
    fn from(issue: GitlabIssue) -> Self {
        Self {
            id: issue.id,
            number: issue.iid,
            url: issue.web_url,
            title: issue.title,
            body: issue.description,
            author: issue.author.username,
            assignees: convert(issue.assignees),
            labels: issue.labels,
            closed: issue.state == "closed",
            unwanted: issue.links.and_then(|links| links.closed_as_duplicate_of).map(|_| true),
            private: issue.confidential == Some(true),
            ..Self::default()
        }
    }
}

/// A comment on an issue.
pub struct Note {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub private: bool,
    /// Only Gitea lists attachments.
    pub assets: Vec<Asset>,
}

impl Note {
    /// Returns `None` for a system note of GitLab.
    pub fn read(kind: ForgeKind, reply: Value) -> Result<Option<Self>> {
        Ok(match kind {
            ForgeKind::Github | ForgeKind::Gitea => {
                let assets = typed::<Option<_>>(reply["assets"].clone())?.unwrap_or_default();
                let WireComment::<GithubUser> { id, user, body, .. } = typed(reply)?;
                Some(Self { id, author: user.login, body: body.unwrap_or_default(), private: false, assets })
            }
            ForgeKind::Gitlab => {
                let GitlabNote { id, author, body, system, internal, confidential } = typed(reply)?;
                let private = internal == Some(true) || confidential == Some(true);
                (!system).then_some(Self { id, author: author.username, body, private, assets: Vec::new() })
            }
        })
    }
}

#[derive(Deserialize)]
struct GitlabNote {
    id: u64,
    #[serde(deserialize_with = "nullable")]
    author: GitlabUser,
    body: String,
    system: bool,
    /// Older servers call this `confidential`.
    internal: Option<bool>,
    confidential: Option<bool>,
}

/// GitHub and Gitea have the first field, and GitLab has the second.
#[derive(Deserialize)]
pub struct Features {
    pub has_issues: Option<bool>,
    pub issues_enabled: Option<bool>,
}

#[cfg(test)]
mod tests {
    use atta_testbed::{have, shared};

    use super::*;

    #[test]
    fn a_recorded_list_from_github_is_understood() {
        let file = shared("samples/github/issues-list.json");
        if have("../shared", file.exists()) {
            let replies = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
            let issue = Issue::read_all(ForgeKind::Github, replies).unwrap().remove(0);
            assert_eq!((issue.number, &*issue.body, issue.closed), (13, "", false));
        }
    }
}
