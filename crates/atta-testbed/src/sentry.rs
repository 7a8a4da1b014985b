use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use ring::hmac;
use serde_json::{Value, json};

use crate::background::{Answer, Asked, Background};
use crate::{items, text};

/// A mock server for Sentry's issues and their latest events. It has no clock, so it lists issues of any age.
pub struct Sentry {
    url: String,
    state: Arc<Mutex<State>>,
    _background: Background,
}

#[derive(Default)]
struct State {
    issues: Vec<Issue>,
    received: Vec<Asked>,
    scripted: VecDeque<Option<Answer>>,
    expired: bool,
    wants_ids: bool,
}

#[derive(Clone)]
struct Issue {
    event: Value,
    /// The time and the environment of each event.
    times: Vec<(Timestamp, String)>,
    status: String,
}

const FIRST_ID: usize = 1001;

impl Sentry {
    pub const TOKEN: &str = "sentry-token-for-tests";
    pub const ORGANIZATION: &str = "acme";
    pub const PROJECT: &str = "shop";

    pub fn start() -> Self {
        let (background, state) = (Background::new(), Arc::new(Mutex::new(State::default())));
        let served = state.clone();
        let url = background.serve(move |asked| {
            let mut state = served.lock().unwrap();
            state.received.push(asked.clone());
            state.scripted.pop_front().flatten().unwrap_or_else(|| state.answer(&asked))
        });
        Self { url, state, _background: background }
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Gives an event as an SDK sends it, with one frame of the application.
    pub fn event(kind: &str, message: &str, path: &str, function: &str, line: u64) -> Value {
        let frame = json!({ "filename": path, "function": function, "lineno": line, "in_app": true });
        let exception = json!({ "type": kind, "value": message, "stacktrace": { "frames": [frame] } });
        json!({ "level": "error", "environment": "production", "exception": { "values": [exception] } })
    }

    /// Gives the value of the header `Sentry-Hook-Signature`.
    pub fn sign(body: &[u8], client_secret: &str) -> String {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, client_secret.as_bytes()), body);
        tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Takes an SDK's event or the API's, and gives the issue's id.
    pub fn add_issue(&self, event: Value, at: Timestamp) -> String {
        let issues = &mut self.state.lock().unwrap().issues;
        let tagged = items(&event["tags"]).iter().find(|tag| tag["key"] == "environment").map(|tag| &tag["value"]);
        let times = vec![(at, text(tagged.unwrap_or(&event["environment"])))];
        issues.push(Issue { event, times, status: "unresolved".into() });
        (FIRST_ID + issues.len() - 1).to_string()
    }

    pub fn recur(&self, id: &str, at: Timestamp) {
        let environment = self.state.lock().unwrap().issue(id).unwrap().times[0].1.clone();
        self.recur_in(id, &environment, at);
    }

    pub fn recur_in(&self, id: &str, environment: &str, at: Timestamp) {
        self.state.lock().unwrap().issue(id).unwrap().times.push((at, environment.to_owned()));
    }

    /// The status is `unresolved`, `resolved` or `ignored`.
    pub fn set_status(&self, id: &str, status: &str) {
        self.state.lock().unwrap().issue(id).unwrap().status = status.into();
    }

    pub fn fail_next(&self, answer: Answer) {
        self.fail_after(0, answer);
    }

    /// Queues `good` usual answers, and then this one.
    pub fn fail_after(&self, good: usize, answer: Answer) {
        self.state.lock().unwrap().scripted.extend(vec![None; good].into_iter().chain([Some(answer)]));
    }

    /// Behaves like an older server, which takes no slug as the parameter `project`.
    pub fn refuse_slugs(&self) {
        self.state.lock().unwrap().wants_ids = true;
    }

    pub fn expire_key(&self) {
        self.state.lock().unwrap().expired = true;
    }

    pub fn received(&self) -> Vec<Asked> {
        self.state.lock().unwrap().received.clone()
    }
}

impl State {
    fn issue(&mut self, id: &str) -> Option<&mut Issue> {
        self.issues.get_mut(id.parse::<usize>().ok()?.checked_sub(FIRST_ID)?)
    }

    fn answer(&mut self, asked: &Asked) -> Answer {
        if self.expired || asked.header("authorization") != format!("Bearer {}", Sentry::TOKEN) {
            return Answer::json(401, json!({ "detail": "Invalid token" }));
        }
        let rest = asked.path.strip_prefix(&format!("/api/0/organizations/{}/issues/", Sentry::ORGANIZATION));
        if rest == Some("") {
            return self.list(asked);
        }
        let read = |rest: &str| match rest.split_once('/')? {
            (id, "events/latest/") => Some(self.issue(id)?.as_asked(asked)?.latest(id)),
            (id, "") => Some(self.issue(id)?.listed(id.parse().ok()?)),
            _ => None,
        };
        match rest.and_then(read) {
            Some(found) => Answer::json(200, found),
            None => Answer::json(404, json!({ "detail": "The requested resource does not exist" })),
        }
    }

    fn list(&self, asked: &Asked) -> Answer {
        if self.wants_ids
            && asked.parameters().iter().any(|(name, value)| name == "project" && value.parse::<i64>().is_err())
        {
            return Answer::json(400, json!({ "detail": "Invalid project parameter. Values must be numbers." }));
        }
        let query = asked.parameter("query").unwrap_or_default();
        if query.split(' ').filter_map(|term| term.strip_prefix("project:")).any(|slug| slug != Sentry::PROJECT) {
            return Answer::json(200, json!([]));
        }
        let open_only = asked.parameter("query").is_none_or(|query| query.contains("is:unresolved"));
        let limit = asked.parameter("limit").and_then(|limit| limit.parse().ok()).unwrap_or(100_usize).min(100);
        let start =
            asked.parameter("cursor").and_then(|cursor| cursor.split(':').nth(1)?.parse().ok()).unwrap_or(0_usize);
        let all = (FIRST_ID..).zip(&self.issues).filter(|(_, issue)| !open_only || issue.status == "unresolved");
        let all: Vec<_> = all.filter_map(|(id, issue)| Some(issue.as_asked(asked)?.listed(id))).collect();
        let link = |relation, results: bool, offset: usize| {
            let (host, path, cursor) = (asked.header("host"), &asked.path, format!("0:{offset}:0"));
            format!(
                "<http://{host}{path}?cursor={cursor}>; rel=\"{relation}\"; results=\"{results}\"; cursor=\"{cursor}\""
            )
        };
        let links = [
            link("previous", start > 0, start.saturating_sub(limit)),
            link("next", start + limit < all.len(), start + limit),
        ];
        Answer::json(200, all.into_iter().skip(start).take(limit).collect()).with("link", links.join(", "))
    }
}

impl Issue {
    /// Gives the issue with only its events in the environments that were asked for, if it has any.
    fn as_asked(&self, asked: &Asked) -> Option<Self> {
        let wanted = Vec::from_iter(asked.parameters().into_iter().filter(|(name, _)| name == "environment"));
        let mut issue = self.clone();
        issue.times.retain(|(_, own)| wanted.is_empty() || wanted.iter().any(|(_, name)| name == own));
        issue.event["environment"] = issue.times.iter().max()?.1.clone().into();
        Some(issue)
    }

    fn last(&self) -> String {
        self.times.iter().max().unwrap().0.to_string()
    }

    fn exceptions(&self) -> &[Value] {
        items(self.event["exception"].get("values").unwrap_or(&self.event["exception"]))
    }

    fn listed(&self, id: usize) -> Value {
        let mut days = BTreeMap::<i64, u64>::new();
        for (at, _) in &self.times {
            *days.entry(at.as_second() / 86_400 * 86_400).or_default() += 1;
        }
        let raised = self.exceptions().last().map(|last| format!("{}: {}", text(&last["type"]), text(&last["value"])));
        json!({
            "id": id.to_string(),
            "shortId": format!("SHOP-{id}"),
            "title": raised.unwrap_or_else(|| text(&self.event["title"])),
            "permalink": format!("https://sentry.example/organizations/{}/issues/{id}/", Sentry::ORGANIZATION),
            "level": self.event["level"].as_str().unwrap_or("error"),
            "status": self.status,
            "issueCategory": "error",
            "project": { "id": "1", "slug": Sentry::PROJECT },
            "count": self.times.len().to_string(),
            "firstSeen": self.times.iter().min().unwrap().0.to_string(),
            "lastSeen": self.last(),
            "stats": { "14d": Vec::from_iter(days) },
        })
    }

    fn latest(&self, id: &str) -> Value {
        let mut event = self.event.clone();
        if event.get("entries").is_none() {
            let mut exceptions = Value::from(self.exceptions());
            respell(&mut exceptions);
            let entries = json!([
                { "type": "request", "data": event["request"] },
                { "type": "exception", "data": { "values": exceptions } },
                { "type": "message", "data": event.get("logentry").unwrap_or(&json!({ "formatted": event["message"] })) },
            ]);
            let tags = ["level", "environment", "transaction", "release"]
                .map(|key| json!({ "key": key, "value": event[key] }));
            event = json!({ "eventID": format!("{id:0>32}"), "entries": entries, "tags": tags, "user": event["user"] });
        }
        (event["groupID"], event["dateCreated"]) = (id.into(), self.last().into());
        event
    }
}

/// The API has its own names for a frame's fields.
fn respell(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(respell),
        Value::Object(fields) => {
            for (sdk, api) in [("abs_path", "absPath"), ("lineno", "lineNo"), ("in_app", "inApp")] {
                if let Some(field) = fields.remove(sdk) {
                    fields.insert(api.into(), field);
                }
            }
            fields.values_mut().for_each(respell);
        }
        _ => {}
    }
}
