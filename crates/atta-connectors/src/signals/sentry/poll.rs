//! Asks Sentry's API for the issues of the last 14 days.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use atta_field::Frame;
use atta_text::english;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Mutex;

use super::event;
use super::fields::time;
use super::issue::Issue;
use crate::error::Found;
use crate::http::{Client, Method, Reply, Request, encode};
use crate::json::{Lenient, lacks};
use crate::signals::finding::Finding;
use crate::signals::found::deposits;
use crate::signals::{Context, Observed, Source};
use crate::{Error, Result, Throttle};

const ALL_PROJECTS: &str = "-1";
const MOST_PAGES: usize = 20;
const MOST_EVENTS: usize = 200;
/// One broken event must not block the others, but a broken server must not be asked for all of them.
const MOST_FAILURES: usize = 3;

#[derive(Clone)]
pub struct SentrySettings {
    /// An address such as `https://us.sentry.io`.
    pub url: String,
    pub organization: String,
    /// The projects' slugs or ids. An empty list means all projects.
    pub projects: Vec<String>,
    pub environments: Vec<String>,
    /// Without a query, issues of every status are listed, so that archived ones are seen too.
    pub query: Option<String>,
    pub token: String,
}

/// The source remembers which events it has read, so keep it from one pass to the next.
pub fn sentry(settings: SentrySettings, throttle: Arc<dyn Throttle>) -> Result<Arc<dyn Source>> {
    Ok(Arc::new(connect(settings, throttle)?))
}

pub struct SentryIssue {
    /// The latest event as a bug report in Markdown. Only selected fields are included.
    pub report: String,
    pub stack: Vec<Frame>,
    pub first_seen: Option<Timestamp>,
}

pub async fn sentry_issue(settings: SentrySettings, id: &str, throttle: Arc<dyn Throttle>) -> Result<SentryIssue> {
    let sentry = connect(settings, throttle)?;
    let path = format!("{}{}/", sentry.issues, encode(id));
    let event: Value = sentry.http.get(&format!("{path}events/latest/")).await?;
    let issue: Option<Value> = sentry.http.get(&path).await.found()?;
    let first_seen = issue.and_then(|issue| time(&issue["firstSeen"]));
    Ok(SentryIssue { report: event::as_report(&event), stack: event::stack_of(&event), first_seen })
}

fn connect(settings: SentrySettings, throttle: Arc<dyn Throttle>) -> Result<Sentry> {
    let SentrySettings { url, organization, mut projects, environments, query, token } = settings;
    if organization.trim().is_empty() {
        return Err(Error::Refused(english!("signal.no_organization")));
    }
    if projects.is_empty() {
        projects.push(ALL_PROJECTS.into());
    }
    let repeated =
        |name, values: &[String]| values.iter().map(|value| format!("&{name}={}", encode(value))).collect::<String>();
    let environments = repeated("environment", &environments);
    let issues = format!("/api/0/organizations/{}/issues/", encode(organization.trim()));
    let query = query.unwrap_or_default();
    let list = |query: &str, projects: &[String]| {
        let (query, projects) = (encode(query.trim()), repeated("project", projects));
        format!(
            "{issues}?query={query}&statsPeriod=14d&groupStatsPeriod=14d&sort=date&limit=100{projects}{environments}"
        )
    };
    let is_id = |project: &String| project.parse::<i64>().is_ok();
    let alone = |project: &String| match is_id(project) {
        true => list(&query, std::slice::from_ref(project)),
        false => list(&format!("project:{project} {query}"), &[ALL_PROJECTS.into()]),
    };
    Ok(Sentry {
        http: Client::new("Sentry", &url, throttle)?.credential("authorization", "Bearer ", Arc::new(token)),
        list: list(&query, &projects),
        without_slugs: if projects.iter().all(is_id) { Vec::new() } else { projects.iter().map(alone).collect() },
        issues,
        environments: environments.replacen('&', "?", 1),
        known: Mutex::default(),
    })
}

struct Sentry {
    http: Client,
    issues: String,
    list: String,
    /// The same list, for a server that takes only ids as `project`. Looking the ids up would need another scope.
    without_slugs: Vec<String>,
    environments: String,
    known: Mutex<HashMap<String, Known>>,
}

struct Known {
    days: BTreeSet<i64>,
    described: Finding,
}

#[async_trait]
impl Source for Sentry {
    async fn check(&self) -> Result<()> {
        self.list(&mut Vec::new()).await.map(drop)
    }

    async fn observe(&self, context: &Context<'_>) -> Result<Observed> {
        let mut known = self.known.lock().await;
        let (mut notes, mut findings, mut listed) = (Vec::new(), Vec::new(), HashSet::new());
        let (mut fetched, mut waiting, mut failures) = (0, 0, Vec::new());
        for mut json in self.list(&mut notes).await? {
            context.secrets.mask_json(&mut json);
            let issue = Issue::new(&json, json["status"].text());
            let issue = issue.inspect_err(|cause| notes.push(english!("signal.issue_left_out", cause)));
            let Ok(Some(issue)) = issue else { continue };
            listed.insert(issue.id.clone());
            let seen = |known: &Known| issue.archived || issue.days.keys().all(|day| known.days.contains(day));
            if !known.get(&issue.id).is_some_and(seen) {
                let stopped = failures.len() >= MOST_FAILURES || matches!(failures.last(), Some(Error::Limited { .. }));
                // Only the first deposit with an id counts, so none is made until the stack is known.
                if stopped || fetched >= MOST_EVENTS {
                    waiting += 1;
                    continue;
                }
                fetched += 1;
                let latest = format!("{}{}/events/latest/{}", self.issues, encode(&issue.id), self.environments);
                match self.http.get(&latest).await.found() {
                    Ok(mut event) => {
                        event.iter_mut().for_each(|event| context.secrets.mask_json(event));
                        let described = issue.describe(event.as_ref().filter(|event| event.is_object()));
                        known.insert(issue.id.clone(), Known { days: issue.days.keys().copied().collect(), described });
                    }
                    Err(error @ Error::Credential(_)) => return Err(error),
                    Err(error) => {
                        failures.push(error);
                        waiting += 1;
                        continue;
                    }
                }
            }
            findings.extend(issue.findings(&known[&issue.id].described));
        }
        known.retain(|id, _| listed.contains(id));
        match failures.pop() {
            Some(error) if findings.is_empty() => return Err(error),
            Some(error) => notes.push(english!("signal.issues_left_because", waiting, error)),
            None if waiting > 0 => notes.push(english!("signal.issues_left", waiting)),
            None => {}
        }
        Ok(Observed { deposits: deposits(findings, context)?, notes })
    }
}

impl Sentry {
    async fn list(&self, notes: &mut Vec<String>) -> Result<Vec<Value>> {
        match self.pages(&self.list, notes).await {
            Err(Error::Refused(_)) if !self.without_slugs.is_empty() => {}
            listed => return listed,
        }
        let mut all = Vec::new();
        for list in &self.without_slugs {
            all.extend(self.pages(list, notes).await?);
        }
        Ok(all)
    }

    async fn pages(&self, list: &str, notes: &mut Vec<String>) -> Result<Vec<Value>> {
        let (mut all, mut path) = (Vec::new(), list.to_owned());
        for _ in 0..MOST_PAGES {
            let reply = self.http.send(&Request::new(Method::GET, &path)).await?;
            let Value::Array(page) = reply.json()? else { return Err(lacks("list")) };
            all.extend(page);
            let Some(cursor) = next_cursor(&reply) else { return Ok(all) };
            path = format!("{list}&cursor={}", encode(&cursor));
        }
        notes.push(english!("signal.only_latest", count = all.len()));
        Ok(all)
    }
}

/// The last page also has a next link. Only the link's cursor is used, because a Sentry behind a proxy may give a wrong
/// host.
fn next_cursor(reply: &Reply) -> Option<String> {
    let headers = reply.headers.get_all("link").into_iter().filter_map(|header| header.to_str().ok());
    let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    let (url, _) = links.find(|(_, about)| about.contains("rel=\"next\"") && about.contains("results=\"true\""))?;
    let mut parameters = url::form_urlencoded::parse(url.split_once('?')?.1.as_bytes());
    parameters.find(|(name, _)| name == "cursor").map(|(_, cursor)| cursor.into_owned())
}
