//! Finds slow endpoints, slow SQL and 5xx replies in one day's spans, grouped by resource.

use atta_field::meta;
use atta_text::english;
use serde_json::{Value, json};

use super::settings::{DatadogSettings, WORKER};
use super::wire::{Bucket, Data, Meta};
use crate::json::typed;
use crate::signals::finding::{DAY, Finding, endpoint, fingerprint, midnight};
use crate::signals::privacy;
use crate::signals::strengths::{RUNTIME_ERROR, SLOW_QUERY, SLOW_REQUEST};
use crate::{Result, cut};

const MOST_GROUPS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    Endpoints,
    Sql,
    Errors,
}

impl Signal {
    pub const ALL: [Self; 3] = [Self::Errors, Self::Endpoints, Self::Sql];

    pub fn name(self) -> &'static str {
        match self {
            Self::Endpoints => "endpoints",
            Self::Sql => "sql",
            Self::Errors => "errors",
        }
    }

    fn query(self, settings: &DatadogSettings) -> String {
        let service = escaped(&settings.service);
        let environment =
            settings.environment.as_deref().map(|name| format!("env:{} ", escaped(name))).unwrap_or_default();
        settings.queries.get(self.name()).cloned().unwrap_or_else(|| match self {
            Self::Endpoints => format!("service:{service} {environment}@span.kind:server"),
            // Tracers report queries under a separate service for the database.
            Self::Sql => format!("{environment}type:sql"),
            Self::Errors => format!("service:{service} {environment}@http.status_code:[500 TO 599]"),
        })
    }

    /// Returns `None` if the signal is switched off.
    pub fn request(self, settings: &DatadogSettings, day: i64) -> Option<Value> {
        let query = Some(self.query(settings)).filter(|query| !query.trim().is_empty())?;
        let mut compute = vec![json!({ "aggregation": "count", "type": "total" })];
        let mut sort = json!({ "type": "measure", "order": "desc", "aggregation": "count" });
        if self != Self::Errors {
            compute.push(json!({ "aggregation": "pc95", "metric": "@duration", "type": "total" }));
            (sort["aggregation"], sort["metric"]) = ("pc95".into(), "@duration".into());
        }
        let (from, to) = (day * DAY * 1000, (day + 1) * DAY * 1000 - 1);
        let attributes = json!({
            "filter": { "query": query, "from": from.to_string(), "to": to.to_string() },
            "compute": compute,
            "group_by": [{ "facet": "resource_name", "limit": MOST_GROUPS, "sort": sort }],
        });
        Some(json!({ "data": { "type": "aggregate_request", "attributes": attributes } }))
    }

    pub fn read(
        self,
        reply: &Value,
        settings: &DatadogSettings,
        day: i64,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Finding>> {
        let date = midnight(day).strftime("%F").to_string();
        let mut note = |text: &str| notes.push(format!("{} on {date}: {text}", self.name()));
        let Meta { status, warnings } = typed::<Option<Meta>>(reply["meta"].clone())?.unwrap_or_default();
        // A percentile of only some spans could make a wrong deposit, and a deposit cannot be withdrawn.
        if status.as_deref() == Some("timeout") {
            note(&english!("signal.datadog_timed_out"));
            return Ok(Vec::new());
        }
        if let Some(warning) = warnings.into_iter().flatten().next() {
            let said = warning.detail.or(warning.title).unwrap_or_default();
            note(&english!("signal.partial_result", said = cut(&said, 200)));
        }
        let buckets = typed::<Data<Bucket>>(reply.clone())?.data;
        let mut findings = Vec::new();
        for (index, Bucket { by, compute }) in buckets.into_iter().map(|bucket| bucket.attributes).enumerate() {
            let count = compute.count.map_or(0.0, |count| count.total()) as u64;
            let milliseconds = compute.nanoseconds.unwrap_or_default() / 1e6;
            let (enough, slow) = (
                count >= settings.min_count.max(1),
                english!("signal.slow_detail", milliseconds = format!("{milliseconds:.0}"), count),
            );
            let (category, over, title, detail) = match self {
                Self::Endpoints => {
                    (SLOW_REQUEST, milliseconds >= settings.slow_ms, english!("signal.slow_requests"), slow)
                }
                Self::Sql => (SLOW_QUERY, milliseconds >= settings.slow_sql_ms, english!("signal.slow_query"), slow),
                Self::Errors => {
                    (RUNTIME_ERROR, enough, english!("signal.server_errors"), english!("signal.errors_detail", count))
                }
            };
            if over && index + 1 == MOST_GROUPS {
                note(&english!("signal.only_worst", most_groups = MOST_GROUPS));
            }
            if over && enough {
                let resource = by.and_then(|group| group.resource_name).unwrap_or_default();
                let (scope, location) = self.place(&resource, &settings.service);
                let environment = settings.environment.as_deref().unwrap_or_default();
                let fingerprint = fingerprint("datadog", &[self.name(), &settings.service, environment, &location]);
                let finding = Finding::new(WORKER, category, fingerprint, scope, &location)
                    .with(meta::TITLE, &format!("{title}: {location}"))
                    .with(meta::DETAIL, &format!("{detail} on {date}"))
                    .with(meta::SERVICE, &settings.service)
                    .with(meta::ENVIRONMENT, environment);
                findings.push(finding.at(Some(midnight(day))));
            }
        }
        Ok(findings)
    }

    fn place(self, resource: &str, service: &str) -> (&'static str, String) {
        match endpoint("", resource) {
            _ if self == Self::Sql && !resource.trim().is_empty() => ("sql", privacy::statement(resource)),
            Some(route) => ("endpoint", route),
            None => ("fingerprint", privacy::mask(format!("{service} {resource}").trim_end())),
        }
    }
}

fn escaped(value: &str) -> String {
    let special = |c: char| " ?><:=\"~/\\()[]{}*!".contains(c);
    value.trim().chars().flat_map(|c| special(c).then_some('\\').into_iter().chain([c])).collect()
}
