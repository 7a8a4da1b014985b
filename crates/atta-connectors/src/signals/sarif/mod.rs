//! SARIF 2.1.0. The results of one rule in one file are one finding.

mod run;

use std::collections::{BTreeMap, BTreeSet};

use atta_field::meta;
use atta_text::english;
use serde_json::Value;

use self::run::{Place, Run};
use super::finding::{Finding, fingerprint};
use super::strengths::{DOUBTFUL, FINDING};
use crate::json::Lenient;

const MOST_LINES: usize = 30;
const MOST_MESSAGES: usize = 5;

struct Hit<'a> {
    run: &'a Run<'a>,
    result: &'a Value,
    place: Place,
    category: &'static str,
}

pub fn read(log: &Value) -> Result<Vec<Finding>, String> {
    if log["version"].text().starts_with("1.") {
        return Err(english!("signal.sarif_1"));
    }
    let runs = log["runs"].as_array().ok_or_else(|| english!("signal.no_runs"))?;
    let runs: Vec<_> = runs.iter().map(Run::new).collect();
    let mut groups = BTreeMap::<_, Vec<Hit>>::new();
    for (number, run) in (1..).zip(&runs) {
        let results = run.results().ok_or_else(|| english!("signal.no_results", number))?;
        for (index, result) in (1..).zip(results) {
            let bad = |cause| english!("signal.in_result", number, index, cause);
            if result["message"].is_null() {
                return Err(bad(english!("signal.no_message")));
            }
            let Some(category) = category(run, result) else { continue };
            let place = run.place(result).map_err(bad)?;
            let rule = Some(run.rule_id(result).to_owned()).filter(|id| !id.is_empty());
            let key = (run.tool.as_str(), place.stable.clone(), rule.unwrap_or_else(|| run.message(result)));
            groups.entry(key).or_default().push(Hit { run, result, place, category });
        }
    }
    let mut findings = Vec::new();
    for ((tool, path, rule), hits) in groups {
        let (suppressed, live): (Vec<_>, Vec<_>) = hits.into_iter().partition(|hit| is_suppressed(hit.result));
        let name = fingerprint("sarif", &[tool, &rule, &path]);
        // One suppressed result must not cancel the rule's other results in the file.
        let exception = if live.is_empty() { name.clone() } else { format!("{name}:suppressed") };
        findings.extend(finding(&live, name, &rule));
        let reasons = suppressed.iter().flat_map(|hit| hit.result["suppressions"].items());
        let reason = reasons.filter_map(|suppression| suppression["justification"].some()).next();
        let reason = reason.unwrap_or_else(|| english!("signal.suppressed", tool));
        let returns = english!("signal.suppressed_until");
        findings.extend(finding(&suppressed, exception, &rule).map(|finding| finding.accepted(&reason, &returns)));
    }
    Ok(findings)
}

fn category(run: &Run, result: &Value) -> Option<&'static str> {
    match (result["kind"].text(), run.level(result)) {
        _ if result["baselineState"] == "absent" => None,
        ("review" | "open", _) => Some(DOUBTFUL),
        ("" | "fail", "none") => None,
        ("" | "fail", "error") => Some(FINDING),
        ("" | "fail", _) => Some(DOUBTFUL),
        _ => None,
    }
}

fn is_suppressed(result: &Value) -> bool {
    let entries = result["suppressions"].items();
    !entries.is_empty() && entries.iter().all(|entry| !matches!(entry["status"].text(), "rejected" | "underReview"))
}

fn finding(hits: &[Hit], fingerprint: String, rule: &str) -> Option<Finding> {
    let Hit { run, result, place, category } = hits.iter().find(|hit| hit.category == FINDING).or(hits.first())?;
    let lines: BTreeSet<_> = hits.iter().filter_map(|hit| hit.place.line).collect();
    let mut detail = format!("{} result{}", hits.len(), if hits.len() == 1 { "" } else { "s" });
    if !lines.is_empty() {
        let shown: Vec<_> = lines.iter().take(MOST_LINES).map(u64::to_string).collect();
        let (plural, more) =
            (if lines.len() > 1 { "s" } else { "" }, if lines.len() > MOST_LINES { " and more" } else { "" });
        detail += &format!(" at line{plural} {}{more}", shown.join(", "));
    }
    let mut messages: Vec<_> = hits.iter().take(MOST_MESSAGES).map(|hit| hit.run.message(hit.result)).collect();
    messages.dedup();
    let (scope, location) = match place.path.as_str() {
        "" => ("fingerprint", format!("{} {rule}", run.tool)),
        path => ("file", path.to_owned()),
    };
    let message = run.message(result);
    let finding = Finding::new(&format!("sarif-{}", run.tool), category, fingerprint, scope, &location)
        .with(meta::TITLE, &if message == rule { message } else { format!("{rule}: {message}") })
        .with(meta::DETAIL, &format!("{detail}\n{}", messages.join("\n")))
        .with(meta::URL, run.rule(result)["helpUri"].text());
    Some(finding.line(place.line))
}
