//! Reads traces for slow endpoints and slow queries. An SDK sends either one transaction for each request, or batches of
//! spans.

use atta_field::location::{self, ENDPOINT, SQL};
use atta_field::meta;
use atta_text::english;
use jiff::Timestamp;
use serde_json::Value;

use super::event::{occurrence, route, tag};
use super::fields::{WORKER, time};
use crate::json::Lenient;
use crate::signals::finding::{Event, Finding, MOST_FRAMES, endpoint, fingerprint};
use crate::signals::privacy;
use crate::signals::strengths::{SLOW_QUERY, SLOW_REQUEST};

/// These are also the defaults of the observer for Datadog.
const SLOW_MILLIS: i128 = 1000;
const SLOW_SQL_MILLIS: i128 = 500;
const QUERIES: [&str; 4] = ["db", "db.query", "db.sql.query", "db.sql.active_record"];

/// A transaction has its spans' facts under `data`, and a batch under `attributes`. They have been renamed over time.
fn fact<'a>(span: &'a Value, names: &[&str]) -> Option<&'a str> {
    let values = names.iter().flat_map(|name| [&span[name], &span["data"][name], &span["attributes"][name]["value"]]);
    values.map(Lenient::text).find(|text| !text.is_empty())
}

fn millis(span: &Value) -> i128 {
    let times = end(span).zip(time(&span["start_timestamp"]));
    times.map_or(0, |(end, start)| end.duration_since(start).as_millis())
}

fn end(span: &Value) -> Option<Timestamp> {
    time(&span["timestamp"]).or_else(|| time(&span["end_timestamp"]))
}

/// Returns the code that began a span.
fn code(span: &Value) -> Option<String> {
    let file = fact(span, &["code.file.path", "code.filepath"])?;
    let function = fact(span, &["code.function.name", "code.function"]);
    Some(function.map_or_else(|| file.to_owned(), |function| format!("{file}::{function}")))
}

/// The spans of one request.
struct Trace<'a> {
    /// The request's route and its own span. A batch may have only some of a request's spans.
    request: Option<(String, &'a Value)>,
    spans: Vec<&'a Value>,
    environment: &'a str,
    event: Event,
}

impl Trace<'_> {
    fn finding(&self, span: &Value, (scope, place): (&'static str, &str), code: &[String]) -> Finding {
        let (category, name, title) = match scope {
            SQL => (SLOW_QUERY, location::sql(place), english!("signal.slow_query")),
            _ => (SLOW_REQUEST, location::endpoint(place), english!("signal.slow_requests")),
        };
        let finding =
            Finding::new(WORKER, category, fingerprint("sentry", &[category, self.environment, &name]), scope, place)
                .with(meta::TITLE, &format!("{title}: {name}"))
                .with(meta::DETAIL, &english!("signal.took", milliseconds = millis(span).to_string()))
                .with(meta::ENVIRONMENT, self.environment)
                .set(meta::GROWS, true)
                .frames(code.iter().map(String::as_str))
                .at(end(span));
        Finding { event: Some(self.event.clone()), ..finding }
    }

    fn findings(mut self) -> Vec<Finding> {
        self.spans.sort_by_cached_key(|span| std::cmp::Reverse(millis(span)));
        let request = self.request.as_ref().filter(|(_, own)| millis(own) >= SLOW_MILLIS).map(|(route, own)| {
            let spans = [*own, &own["contexts"]["trace"]].into_iter().chain(self.spans.iter().copied());
            self.finding(own, (ENDPOINT, route), &Vec::from_iter(spans.filter_map(code).take(MOST_FRAMES)))
        });
        let queries = self.spans.iter().take_while(|span| millis(span) >= SLOW_SQL_MILLIS).filter_map(|span| {
            fact(span, &["op", "sentry.op"]).filter(|kind| QUERIES.contains(kind))?;
            let statement = privacy::statement(fact(span, &["db.query.text", "description", "name"])?);
            (!statement.trim().is_empty()).then(|| self.finding(span, (SQL, &statement), &Vec::from_iter(code(span))))
        });
        request.into_iter().chain(queries).collect()
    }
}

pub fn of_transaction(event: &Value) -> Vec<Finding> {
    let (request, spans) = (route(event).map(|route| (route, event)), event["spans"].items().iter().collect());
    Trace { request, spans, environment: tag(event, "environment"), event: occurrence(event) }.findings()
}

pub fn of_spans(batch: &Value) -> Vec<Finding> {
    fn segment(span: &Value) -> &str {
        fact(span, &["sentry.segment.id", "span_id"]).unwrap_or_default()
    }
    let mut spans = Vec::from_iter(batch["items"].items());
    spans.sort_by_key(|span| segment(span));
    let findings = spans.chunk_by(|a, b| segment(a) == segment(b)).flat_map(|spans| {
        let request = spans.iter().find(|span| fact(span, &["sentry.op"]) == Some("http.server")).and_then(|span| {
            let method = fact(span, &["http.request.method"]).unwrap_or_default();
            let route =
                ["http.route", "name", "url.path"].iter().find_map(|name| endpoint(method, fact(span, &[name])?));
            Some((route?, *span))
        });
        let user = fact(spans[0], &["user.id", "user.email", "user.ip_address"]).map(str::to_owned);
        let (event, environment) =
            (Event { id: segment(spans[0]).to_owned(), user }, fact(spans[0], &["sentry.environment"]));
        Trace { request, spans: spans.to_vec(), environment: environment.unwrap_or_default(), event }.findings()
    });
    findings.collect()
}
