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
    let is_firing = alert["status"].as_str().unwrap_or(group_status) != "resolved";
    (is_firing && is_about_software(&alert["labels"])).then(|| firing(alert)).transpose()
}

/// Some alerts always fire, to show that alerting works. atta's own alerts are about the colony.
fn is_about_software(labels: &Value) -> bool {
    let name = labels["alertname"].text();
    let is_own = name.strip_prefix("Atta").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()));
    let is_heartbeat = ["Watchdog", "DeadMansSwitch", "InfoInhibitor"].iter().any(|it| it.eq_ignore_ascii_case(name));
    !(is_own || is_heartbeat || labels["severity"].text().eq_ignore_ascii_case("none"))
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
    // This is a part of stored fingerprints. It keeps the refusal of a warning from covering the critical alert.
    let grade = if critical { RUNTIME_ERROR } else { ALERT };

    let routes = ["endpoint", "handler", "route", "path"];
    let route = routes.iter().find_map(|name| endpoint(label(&["method"]), label(&[name])));
    let (scope, location) = match (label(&["file"]), &route) {
        ("", Some(route)) => ("endpoint", route.clone()),
        ("", None) => ("fingerprint", privacy::mask(format!("{name} {service}").trim_end())),
        (file, _) => ("file", file.to_owned()),
    };
    // Alertmanager's own fingerprint includes the instance, which would make a separate finding for every replica.
    let fingerprint = fingerprint("alert", &[name, service, environment, grade, &location]);
    let summary = first("annotations", &["summary"]);
    Ok(Finding::new("alertmanager-worker", ALERT, fingerprint, scope, &location)
        .at(Some(at))
        .with(meta::TITLE, &if summary.is_empty() { name.to_owned() } else { format!("{name}: {summary}") })
        .with(meta::DETAIL, first("annotations", &["description", "message"]))
        .with(meta::URL, first("annotations", &["runbook_url", "runbook"]))
        .with(meta::ENVIRONMENT, environment)
        .with(meta::SERVICE, service)
        .with(meta::ENDPOINT, &route.filter(|_| scope == "file").unwrap_or_default()))
}
