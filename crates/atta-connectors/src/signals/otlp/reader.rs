//! Turns the spans and log records of one request into findings.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use atta_field::{Deposit, deployments, meta, reach};
use atta_text::english;
use atta_wire::Deployment;
use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::json;

use super::stacktrace;
use super::tallies::{Receipt, Tallies};
use super::wire::{KeyValue, LogRecord, Resource, SERVER, Span, Visitor, attribute};
use crate::cut;
use crate::signals::finding::{Finding, day, endpoint, fingerprint};
use crate::signals::strengths::{DOUBTFUL, RUNTIME_ERROR, SLOW_QUERY, SLOW_REQUEST};
use crate::signals::{Context, privacy, sentry};

const WORKER: &str = "otlp-worker";
/// The most different errors, and slow routes and queries, of one request.
const MOST_FINDINGS: usize = 1000;
/// The most different routes and queries, and releases, that one request can count.
const MOST_COUNTED: usize = 20_000;
const MOST_RELEASES: usize = 100;
/// A route or a query is slow on a day with this many calls, of which this many and more than a twentieth were slow.
const FEWEST_CALLS: u64 = 10;
const FEWEST_SLOW: u64 = 5;
/// The lowest severities of a warning and of an error.
const WARN: u64 = 13;
const ERROR: u64 = 17;

/// From how many milliseconds on a service's requests and queries are slow.
#[derive(Debug, Clone, Copy)]
pub struct Slow {
    pub request_ms: u64,
    pub query_ms: u64,
}

impl Default for Slow {
    fn default() -> Self {
        Self { request_ms: 1000, query_ms: 500 }
    }
}

#[derive(Default)]
pub struct Telemetry {
    pub deposits: Vec<Deposit>,
    /// The releases that sent it, with or without an error.
    pub deployments: Vec<Deployment>,
    /// The number of spans or log records that were over a limit.
    pub rejected: u64,
    pub receipt: Receipt,
}

/// Who sent the current spans.
#[derive(Default, Hash)]
struct Sender {
    service: String,
    environment: String,
    release: String,
}

#[derive(Default)]
struct Count {
    all: u64,
    bad: u64,
    finding: Option<Box<Finding>>,
    /// For a route or a query, the milliseconds from which it is slow.
    slow_ms: Option<u64>,
}

pub(super) struct Reader<'a> {
    context: &'a Context<'a>,
    slow_of: &'a dyn Fn(&str) -> Slow,
    receiver: &'a str,
    sender: Sender,
    /// A hash of the receiver and the sender.
    sender_key: u64,
    host: String,
    slow: Slow,
    counts: IndexMap<u64, Count>,
    findings: usize,
    /// The key in `counts` for each exception's text, which saves reading the same stack again.
    known: HashMap<u64, u64>,
    /// An exception is recorded on each span that it passes, and counts once for its trace.
    traced: HashSet<u64>,
    telemetry: Telemetry,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Hashes a path or a statement without its numbers and quoted values.
fn shape(text: &str) -> u64 {
    let (mut hasher, mut quoted) = (DefaultHasher::new(), false);
    for piece in cut(text, 4000).as_bytes().split(|byte| *byte == b'\'') {
        if !quoted {
            piece.split(u8::is_ascii_digit).for_each(|part| hasher.write(part));
        }
        quoted = !quoted;
    }
    hasher.finish()
}

fn method(attributes: &[KeyValue]) -> &str {
    attribute(attributes, &["http.request.method", "http.method"])
}

fn route(attributes: &[KeyValue]) -> &str {
    attribute(attributes, &["http.route", "url.path", "http.target"]).split('?').next().unwrap_or_default()
}

impl<'a> Reader<'a> {
    pub fn new(context: &'a Context<'a>, slow_of: &'a dyn Fn(&str) -> Slow, receiver: &'a str) -> Self {
        let (sender, host, slow, counts, known, traced, telemetry) = Default::default();
        Self {
            context,
            slow_of,
            receiver,
            sender,
            sender_key: 0,
            host,
            slow,
            counts,
            findings: 0,
            known,
            traced,
            telemetry,
        }
    }

    fn time(&self, nanoseconds: u64) -> Timestamp {
        let stated = Timestamp::from_nanosecond(nanoseconds.into()).ok().filter(|_| nanoseconds > 0);
        stated.map_or(self.context.now, |at| at.min(self.context.now))
    }

    fn masked(&self, text: &str) -> String {
        self.context.secrets.mask(text).into_owned()
    }

    fn of_sender(&self, finding: Finding, at: Timestamp) -> Box<Finding> {
        let finding = Finding { worker: WORKER.to_owned(), ..finding }
            .at(Some(at))
            .in_environment(&self.sender.environment)
            .with(meta::SERVICE, &self.sender.service)
            .with(meta::HOST, &self.host)
            .set(meta::GROWS, true);
        Box::new(finding)
    }

    /// `around` has the attributes of the span or the log record.
    fn exception(
        &mut self,
        said: &[KeyValue],
        around: &[KeyValue],
        category: &'static str,
        trace: &[u8],
        at: Timestamp,
    ) {
        let [kind, message, stack] =
            ["exception.type", "exception.message", "exception.stacktrace"].map(|name| attribute(said, &[name]));
        if kind.is_empty() && message.is_empty() && stack.is_empty() {
            return;
        }
        let text = hash((self.sender_key, day(at), category, kind, message, stack));
        let key = match self.known.get(&text) {
            Some(key) => *key,
            None => {
                let [kind, message, stack, route] = [kind, message, stack, route(around)].map(|text| self.masked(text));
                let raised =
                    json!({"type": kind, "value": message, "stacktrace": {"frames": stacktrace::frames(&stack)}});
                let event = json!({"exception": [raised], "transaction": route, "request": {"method": method(around)}});
                let mut finding = sentry::describe(&event, category).with(meta::RELEASE, &self.sender.release);
                finding.fingerprint = fingerprint("otlp", &[&self.sender.service, &finding.fingerprint]);
                if finding.scope == "fingerprint" {
                    finding.location.clone_from(&finding.fingerprint);
                }
                let key = hash((self.sender_key, day(at), category, &finding.fingerprint));
                if !self.counts.contains_key(&key) {
                    if self.findings >= MOST_FINDINGS {
                        self.telemetry.rejected += 1;
                        return;
                    }
                    self.findings += 1;
                    self.counts.insert(key, Count { finding: Some(self.of_sender(finding, at)), ..Count::default() });
                }
                *self.known.entry(text).or_insert(key)
            }
        };
        if trace.is_empty() || self.traced.insert(hash((key, trace))) {
            self.counts[&key].bad += 1;
        }
    }

    fn call(&mut self, span: &Span, at: Timestamp) {
        let statement = attribute(&span.attributes, &["db.query.text", "db.statement"]);
        let (method, text, slow_ms) = match span.kind {
            SERVER => (method(&span.attributes), route(&span.attributes), self.slow.request_ms),
            _ => ("", statement, self.slow.query_ms),
        };
        let key = hash((self.sender_key, day(at), method, shape(text)));
        if text.is_empty() || (self.counts.len() >= MOST_COUNTED && !self.counts.contains_key(&key)) {
            return;
        }
        let is_slow = span.end_time_unix_nano.saturating_sub(span.start_time_unix_nano) / 1_000_000 >= slow_ms;
        let is_first = is_slow && self.counts.get(&key).is_none_or(|count| count.finding.is_none());
        let finding = (is_first && self.findings < MOST_FINDINGS).then(|| self.slow_call(span.kind, method, text, at));
        self.findings += usize::from(finding.is_some());
        let count = self.counts.entry(key).or_default();
        (count.all, count.bad, count.slow_ms) = (count.all + 1, count.bad + u64::from(is_slow), Some(slow_ms));
        count.finding = count.finding.take().or(finding.flatten());
    }

    fn slow_call(&self, kind: u64, method: &str, text: &str, at: Timestamp) -> Option<Box<Finding>> {
        let text = self.masked(text);
        let (category, scope, location, title) = match kind {
            SERVER => {
                let location = atta_field::location::endpoint(&endpoint(method, &text)?);
                (SLOW_REQUEST, "endpoint", location, english!("signal.slow_requests"))
            }
            _ => (SLOW_QUERY, "sql", privacy::statement(&text), english!("signal.slow_query")),
        };
        let fingerprint = fingerprint("otlp", &[&self.sender.service, scope, &location]);
        let finding = Finding::new(WORKER, category, fingerprint, scope, &location);
        Some(self.of_sender(finding.with(meta::TITLE, &format!("{title}: {location}")), at))
    }

    pub fn finish(mut self, tallies: &mut Tallies) -> Telemetry {
        for (key, Count { all, bad, finding, slow_ms }) in self.counts {
            let tally = tallies.add(key, all, bad);
            let Some(finding) = finding.filter(|_| tally.is_news()) else { continue };
            let finding = match slow_ms {
                None => finding.harm(reach(tally.bad, 0)).set(meta::EVENTS, tally.bad),
                Some(_) if tally.all < FEWEST_CALLS || tally.bad < FEWEST_SLOW || tally.bad * 20 <= tally.all => {
                    continue;
                }
                Some(milliseconds) => finding.with(
                    meta::DETAIL,
                    &english!("signal.otlp_slow_detail", slow = tally.bad, count = tally.all, milliseconds),
                ),
            };
            self.telemetry.receipt.0.push((key, tally.bad));
            self.telemetry.deposits.extend(finding.deposit(self.context));
        }
        self.telemetry
    }

    fn begin(&mut self, resource: &Resource) {
        let said = |names: &[&str]| cut(&self.masked(attribute(&resource.attributes, names)), 200).to_owned();
        let sender = Sender {
            service: said(&["service.name"]),
            environment: said(&["deployment.environment.name", "deployment.environment"]),
            release: said(&["service.version", "vcs.ref.head.revision"]),
        };
        let (host, commit) = (said(&["host.name", "k8s.pod.name"]), said(&["vcs.ref.head.revision"]));
        let commit = if deployments::is_commit_id(&commit) { commit.as_str() } else { "" };
        let names = [&sender.release, commit, &sender.service, &sender.environment];
        let (seen, now) = (&mut self.telemetry.deployments, self.context.now.as_microsecond());
        if let Some(new) = deployments::stated(names, "", now).ok().filter(|new| !seen.contains(new))
            && seen.len() < MOST_RELEASES
        {
            seen.push(new);
        }
        (self.slow, self.sender_key) = ((self.slow_of)(&sender.service), hash((self.receiver, &sender)));
        (self.sender, self.host) = (sender, host);
    }
}

impl Visitor<Span> for Reader<'_> {
    fn resource(&mut self, resource: &Resource) {
        self.begin(resource);
    }

    fn item(&mut self, span: Option<Span>) {
        let Some(span) = span else { return self.telemetry.rejected += 1 };
        let at = self.time(span.end_time_unix_nano);
        self.call(&span, at);
        for event in &span.events {
            self.exception(&event.attributes, &span.attributes, RUNTIME_ERROR, &span.trace_id, at);
        }
    }
}

impl Visitor<LogRecord> for Reader<'_> {
    fn resource(&mut self, resource: &Resource) {
        self.begin(resource);
    }

    fn item(&mut self, record: Option<LogRecord>) {
        let Some(record) = record else { return self.telemetry.rejected += 1 };
        let category = match record.severity_number {
            0 | ERROR.. => RUNTIME_ERROR,
            WARN..ERROR => DOUBTFUL,
            _ => return,
        };
        let at = self.time(record.time_unix_nano);
        self.exception(&record.attributes, &record.attributes, category, &record.trace_id, at);
    }
}
