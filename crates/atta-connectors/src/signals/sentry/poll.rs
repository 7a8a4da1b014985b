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
/// Each environment costs a list. The errors of further ones count without an environment.
const MOST_ENVIRONMENTS: usize = 10;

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
    let issues = format!("/api/0/organizations/{}/issues/", encode(organization.trim()));
    let query = query.unwrap_or_default();
    let list = |query: &str, projects: &[String]| {
        let (query, projects) = (encode(query.trim()), repeated("project", projects));
        format!("{issues}?query={query}&statsPeriod=14d&groupStatsPeriod=14d&sort=date&limit=100{projects}")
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
        environments,
        known: Mutex::default(),
    })
}

struct Sentry {
    http: Client,
    issues: String,
    list: String,
    /// The same list, for a server that takes only ids as `project`. Looking the ids up would need another scope.
    without_slugs: Vec<String>,
    environments: Vec<String>,
    /// By the issue's id and the environment that was asked for.
    known: Mutex<HashMap<(String, String), Known>>,
}

#[derive(Clone)]
struct Known {
    days: BTreeSet<i64>,
    described: Finding,
    /// The latest event's.
    environment: String,
}

#[async_trait]
impl Source for Sentry {
    async fn check(&self) -> Result<()> {
        self.list(self.environments.first().map_or("", String::as_str), &mut Vec::new()).await.map(drop)
    }

    /// An issue's counts mix all environments, so each environment gets a list of its own.
    async fn observe(&self, context: &Context<'_>) -> Result<Observed> {
        let mut known = self.known.lock().await;
        let mut pass = Pass::new(self, context, &mut known);
        let is_open = self.environments.is_empty();
        let all = if is_open { pass.list("").await? } else { Vec::new() };
        let mut mixed = pass.described(&all, "").await?;
        let seen = BTreeSet::from_iter(mixed.iter().map(|(_, known)| known.environment.clone()));
        let seen = seen.into_iter().filter(|name| !name.is_empty()).take(MOST_ENVIRONMENTS);
        let mut findings = Vec::new();
        for environment in self.environments.iter().cloned().chain(seen.collect::<Vec<_>>()) {
            let listed = pass.list(&environment).await?;
            let ids: HashMap<String, usize> = mixed.iter().map(|(issue, _)| issue.id.clone()).zip(0..).collect();
            for part in listed.iter().filter_map(|json| Issue::new(json, json["status"].text()).ok().flatten()) {
                if let Some(at) = ids.get(&part.id) {
                    mixed[*at].0.leave_out(&part);
                }
            }
            for (issue, known) in pass.described(&listed, &environment).await? {
                findings.extend(issue.findings(&known.described, &environment));
            }
        }
        for (issue, known) in mixed.into_iter().filter(|(issue, _)| !issue.days.is_empty()) {
            // The latest event's release runs in that event's environment.
            let at = known.described.at.filter(|_| known.environment.is_empty());
            findings.extend(issue.findings(&known.described.at(at), ""));
        }
        pass.end(findings)
    }
}

struct Pass<'a> {
    sentry: &'a Sentry,
    context: &'a Context<'a>,
    known: &'a mut HashMap<(String, String), Known>,
    listed: HashSet<(String, String)>,
    notes: Vec<String>,
    fetched: usize,
    waiting: usize,
    failures: Vec<Error>,
}

impl<'a> Pass<'a> {
    fn new(sentry: &'a Sentry, context: &'a Context<'a>, known: &'a mut HashMap<(String, String), Known>) -> Self {
        let (listed, notes, failures) = Default::default();
        Self { sentry, context, known, listed, notes, fetched: 0, waiting: 0, failures }
    }

    async fn list(&mut self, environment: &str) -> Result<Vec<Value>> {
        let mut listed = match self.sentry.list(environment, &mut self.notes).await {
            // Sentry knows an environment only after its first event. That must not hide the other environments.
            Err(Error::NotFound(_)) if !environment.is_empty() && self.sentry.environments.len() != 1 => {
                self.sentry.list("", &mut Vec::new()).await?;
                self.notes.push(english!("signal.unknown_environment", environment));
                Vec::new()
            }
            listed => listed?,
        };
        listed.iter_mut().for_each(|json| self.context.secrets.mask_json(json));
        Ok(listed)
    }

    /// Only the first deposit with an id counts, so this leaves out the issues whose stack is not known yet.
    async fn described<'j>(&mut self, listed: &'j [Value], environment: &str) -> Result<Vec<(Issue<'j>, Known)>> {
        let mut described = Vec::new();
        for json in listed {
            let issue = Issue::new(json, json["status"].text());
            let issue = issue.inspect_err(|cause| self.notes.push(english!("signal.issue_left_out", cause)));
            let Ok(Some(issue)) = issue else { continue };
            match self.latest(&issue, environment).await? {
                Some(known) => described.push((issue, known)),
                None => self.waiting += 1,
            }
        }
        Ok(described)
    }

    async fn latest(&mut self, issue: &Issue<'_>, environment: &str) -> Result<Option<Known>> {
        let key = (issue.id.clone(), environment.to_owned());
        self.listed.insert(key.clone());
        let is_current = |known: &&Known| issue.archived || issue.days.keys().all(|day| known.days.contains(day));
        let of_all = self.known.get(&(issue.id.clone(), String::new())).filter(|it| it.environment == environment);
        if let Some(known) = self.known.get(&key).into_iter().chain(of_all).find(is_current) {
            return Ok(Some(known.clone()));
        }
        let is_limited = matches!(self.failures.last(), Some(Error::Limited { .. }));
        if is_limited || self.failures.len() >= MOST_FAILURES || self.fetched >= MOST_EVENTS {
            return Ok(None);
        }
        self.fetched += 1;
        let path = format!("{}{}/events/latest/{}", self.sentry.issues, encode(&issue.id), only('?', environment));
        let mut event: Option<Value> = match self.sentry.http.get(&path).await.found() {
            Ok(event) => event,
            Err(error @ Error::Credential(_)) => return Err(error),
            Err(error) => {
                self.failures.push(error);
                return Ok(None);
            }
        };
        event.iter_mut().for_each(|event| self.context.secrets.mask_json(event));
        let event = event.as_ref().filter(|event| event.is_object());
        let known = Known {
            days: issue.days.keys().copied().collect(),
            described: issue.describe(event),
            environment: event.map_or("", event::environment).to_owned(),
        };
        self.known.insert(key, known.clone());
        Ok(Some(known))
    }

    fn end(self, findings: Vec<Finding>) -> Result<Observed> {
        let Self { context, known, listed, mut notes, waiting, mut failures, .. } = self;
        known.retain(|key, _| listed.contains(key));
        match failures.pop() {
            Some(error) if findings.is_empty() => return Err(error),
            Some(error) => notes.push(english!("signal.issues_left_because", waiting, error)),
            None if waiting > 0 => notes.push(english!("signal.issues_left", waiting)),
            None => {}
        }
        Ok(Observed { deposits: deposits(findings, context)?, notes })
    }
}

/// Returns the parameter that selects an environment, after `joint`.
fn only(joint: char, environment: &str) -> String {
    if environment.is_empty() { String::new() } else { format!("{joint}environment={}", encode(environment)) }
}

impl Sentry {
    async fn list(&self, environment: &str, notes: &mut Vec<String>) -> Result<Vec<Value>> {
        let environment = only('&', environment);
        match self.pages(&format!("{}{environment}", self.list), notes).await {
            Err(Error::Refused(_)) if !self.without_slugs.is_empty() => {}
            listed => return listed,
        }
        let mut all = Vec::new();
        for list in &self.without_slugs {
            all.extend(self.pages(&format!("{list}{environment}"), notes).await?);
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
