//! Jira's searches, comments and people. Cloud and Data Center differ in how they page and in how they name users.

use std::sync::Arc;

use atta_text::english;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::HeaderValue;
use tokio::sync::OnceCell;

use super::wire::{Comment, Issue, IssueType, User};
use crate::http::{Client, Request, encode};
use crate::json::{Lenient, wrapped};
use crate::tracker::common::{issue_key, no_ticket, same, unknown};
use crate::{Error, Result, Throttle};

/// A search on Cloud gives only ids, unless it names fields.
const FIELDS: &str = "summary,description,status,resolution,creator,reporter,assignee,labels,parent,subtasks,security,\
    issuetype,attachment,issuelinks";
pub const MOST_LISTED: usize = 10_000;

pub struct Api {
    pub http: Client,
    /// The API's address, without its version.
    pub root: String,
    pub project: String,
    me: OnceCell<User>,
}

/// Makes a text one value of JQL.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.trim().replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " "))
}

pub fn path_of(id: &str) -> Result<String> {
    Ok(format!("/issue/{}", issue_key(id).ok_or_else(|| no_ticket(id))?.1))
}

impl Api {
    /// Without a `user`, the token is a personal access token of Data Center.
    pub fn new(
        root: &str,
        project: String,
        user: Option<&str>,
        token: &str,
        throttle: Arc<dyn Throttle>,
    ) -> Result<Self> {
        let (root, token) = (root.trim().trim_end_matches('/').to_owned(), token.trim());
        let (scheme, secret) = match user {
            Some(user) => ("Basic ", STANDARD.encode(format!("{}:{token}", user.trim()))),
            None => ("Bearer ", token.to_owned()),
        };
        let http = Client::new("Jira", &format!("{root}/rest/api/2"), throttle)?;
        Ok(Self {
            http: http.credential("authorization", scheme, Arc::new(secret)),
            root,
            project,
            me: OnceCell::new(),
        })
    }

    /// With a bad token, other reads succeed as an anonymous user's, and show less.
    pub async fn me(&self) -> Result<&User> {
        self.me.get_or_try_init(|| self.http.get_as("/myself")).await
    }

    pub async fn is_cloud(&self) -> Result<bool> {
        Ok(self.me().await?.account_id.is_some())
    }

    pub async fn issue(&self, id: &str) -> Result<Issue> {
        self.http.get_as(&format!("{}?fields={FIELDS}", path_of(id)?)).await
    }

    pub async fn types(&self) -> Result<Vec<IssueType>> {
        self.http.get_as(&format!("/project/{}/statuses", self.project)).await
    }

    /// Stops at the page that reaches `enough`. A page may be shorter than was asked for.
    pub async fn search(&self, jql: &str, enough: usize) -> Result<Vec<Issue>> {
        let (is_cloud, mut all, mut next) = (self.is_cloud().await?, Vec::new(), String::new());
        let path = if is_cloud { "/search/jql" } else { "/search" };
        for _ in 0..MOST_LISTED / 10 {
            let query = format!("jql={}&fields={FIELDS}&maxResults={}{next}", encode(jql), enough.min(100));
            let (page, before) = (self.http.get(&format!("{path}?{query}")).await?, all.len());
            let (token, total) = (page["nextPageToken"].some(), page["total"].as_u64().unwrap_or_default() as usize);
            all.append(&mut wrapped(page, "issues")?);
            next = match token {
                _ if all.len() >= MOST_LISTED => break,
                _ if all.len() >= enough => return Ok(all),
                Some(token) => format!("&nextPageToken={}", encode(&token)),
                None if is_cloud || all.len() >= total || all.len() == before => return Ok(all),
                None => format!("&startAt={}", all.len()),
            };
        }
        Err(Error::Refused(english!("tracker.list_cut", most = MOST_LISTED)))
    }

    pub async fn comments(&self, id: &str) -> Result<Vec<Comment>> {
        let (path, mut all) = (path_of(id)?, Vec::new());
        while all.len() < MOST_LISTED {
            let query = format!("orderBy=created&maxResults=100&startAt={}", all.len());
            let (page, before) = (self.http.get(&format!("{path}/comment?{query}")).await?, all.len());
            let total = page["total"].as_u64().unwrap_or_default() as usize;
            all.append(&mut wrapped(page, "comments")?);
            if all.len() >= total || all.len() == before {
                return Ok(all);
            }
        }
        Err(Error::Refused(english!("tracker.list_cut", most = MOST_LISTED)))
    }

    /// Lists the users who can be assigned issues of the project. `on_cloud` is the parameter that takes `name` there.
    pub async fn assignable(&self, on_cloud: &str, name: &str) -> Result<Vec<User>> {
        let parameter = if self.is_cloud().await? { on_cloud } else { "username" };
        self.http
            .get_as(&format!("/user/assignable/search?project={}&{parameter}={}", self.project, encode(name)))
            .await
    }

    /// Returns the id for "me", an account's id, a user name or a display name.
    pub async fn assignee(&self, name: &str) -> Result<String> {
        let name = name.trim();
        if same(name, "me") {
            return Ok(self.me().await?.id());
        } else if name.len() >= 24 && name.bytes().all(|byte| byte.is_ascii_hexdigit() || b":-".contains(&byte)) {
            return Ok(name.to_owned());
        }
        let found = self.assignable("query", name).await?;
        let mut named = found.iter().filter(|user| same(&user.id(), name) || same(&user.display_name, name));
        let only = named.next().filter(|_| named.next().is_none());
        only.map(User::id).ok_or_else(|| unknown("member", name, found.iter().map(|user| &*user.display_name)))
    }

    /// Attaches a file, unless the issue has one with this name and size.
    pub async fn attach(&self, id: &str, name: &str, bytes: &[u8]) -> Result<()> {
        let known = self.issue(id).await?.fields.attachment;
        if known.iter().any(|file| file.filename == name && file.size == bytes.len() as u64) {
            return Ok(());
        }
        let mut request = Request::upload(&format!("{}/attachments", path_of(id)?), "file", name, bytes);
        request.headers.insert("x-atlassian-token", HeaderValue::from_static("no-check"));
        self.http.send(&request).await.map(drop)
    }
}
