//! The body of Alertmanager's webhook.

use atta_field::meta;
use atta_text::english;
use jiff::Timestamp;
use serde_json::Value;

use super::finding::{Finding, endpoint, fingerprint};
use super::privacy;
use super::strengths::{ALERT, RUNTIME_ERROR};
use crate::cut;
use crate::json::Lenient;

/// An alert without a status of its own has that of its group.
pub fn read(alert: &Value, group_status: &str) -> Result<Option<Finding>, String> {
    (alert["status"].as_str().unwrap_or(group_status) != "resolved").then(|| firing(alert)).transpose()
}

fn firing(alert: &Value) -> Result<Finding, String> {
    let first = |of: &str, names: &[&str]| {
        names.iter().map(|name| cut(alert[of][name].text(), 4000)).find(|text| !text.is_empty()).unwrap_or_default()
    };
    let label = |names: &[&str]| first("labels", names);
    if !alert["labels"].is_object() {
        return Err(english!("signal.no_labels"));
    }
    // Only the start time stays the same when an alert is sent again.
    let at: Timestamp = alert["startsAt"].text().parse().map_err(|_| english!("signal.bad_start"))?;
    let name = Some(label(&["alertname"])).filter(|name| !name.is_empty()).unwrap_or("alert");
    let (service, environment) = (label(&["service", "app", "job"]), label(&["environment", "env"]));
    let critical = ["critical", "fatal", "emergency", "page"].contains(&label(&["severity"]).to_lowercase().as_str());
    let category = if critical { RUNTIME_ERROR } else { ALERT };

    let routes = ["endpoint", "handler", "route", "path"];
    let route = routes.iter().find_map(|name| endpoint(label(&["method"]), label(&[name])));
    let (scope, location) = match (label(&["file"]), &route) {
        ("", Some(route)) => ("endpoint", route.clone()),
        ("", None) => ("fingerprint", privacy::mask(format!("{name} {service}").trim_end())),
        (file, _) => ("file", file.to_owned()),
    };
    // Alertmanager's own fingerprint includes the instance, which would make a separate finding for every replica.
    let fingerprint = fingerprint("alert", &[name, service, environment, category, &location]);
    let summary = first("annotations", &["summary"]);
    Ok(Finding::new("alertmanager-worker", category, fingerprint, scope, &location)
        .at(Some(at))
        .with(meta::TITLE, &if summary.is_empty() { name.to_owned() } else { format!("{name}: {summary}") })
        .with(meta::DETAIL, first("annotations", &["description", "message"]))
        .with(meta::URL, first("annotations", &["runbook_url", "runbook"]))
        .with(meta::ENVIRONMENT, environment)
        .with(meta::ENDPOINT, &route.filter(|_| scope == "file").unwrap_or_default()))
}
