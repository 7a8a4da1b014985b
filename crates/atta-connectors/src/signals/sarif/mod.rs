//! SARIF 2.1.0. The results of one rule in one file are one finding.

mod parts;
mod run;

use std::collections::{BTreeMap, BTreeSet};

use atta_field::meta;
use atta_screen::secrets::Secrets;
use atta_text::english;
use serde_json::Value;
use serde_json::value::RawValue;

use self::parts::each_item;
use self::run::{Place, Run};
use super::finding::{Finding, fingerprint};
use super::strengths::{DOUBTFUL, FINDING};
use crate::json::Lenient;

const MOST_LINES: usize = 30;
const MOST_MESSAGES: usize = 5;

/// What is kept of the results of one rule in one file.
struct Group {
    count: usize,
    /// The lowest line numbers, with one more than is shown.
    lines: BTreeSet<u64>,
    messages: Vec<String>,
    justification: Option<String>,
    lead: Lead,
}

/// The first of a group's most severe results.
struct Lead {
    category: &'static str,
    place: Place,
    message: String,
    help: String,
}

/// The key is the tool, the path and the rule. Suppressed results have the second group.
type Groups = BTreeMap<(String, String, String), [Option<Box<Group>>; 2]>;

pub fn read(log: &RawValue, secrets: &Secrets) -> Result<Vec<Finding>, String> {
    let (log, mut groups) = (parts::fields(log), Groups::new());
    if log.get("version").is_some_and(|version| version.get().starts_with("\"1.")) {
        return Err(english!("signal.sarif_1"));
    }
    let read_run = |number, run: &RawValue| {
        let fields = parts::fields(run);
        let mut heading = parts::heading(&fields)?;
        secrets.mask_json(&mut heading);
        let run = Run::new(&heading);
        let read_result = |index, text: &RawValue| {
            let add = parts::tree(text).and_then(|mut result| {
                secrets.mask_json(&mut result);
                add(&mut groups, &run, &result)
            });
            add.map_err(|cause| english!("signal.in_result", number, index, cause))
        };
        each_item(fields.get("results"), read_result).unwrap_or_else(|| Err(english!("signal.no_results", number)))
    };
    each_item(log.get("runs"), read_run).unwrap_or_else(|| Err(english!("signal.no_runs")))?;
    let mut findings = Vec::new();
    for ((tool, path, rule), [live, suppressed]) in groups {
        let name = fingerprint("sarif", &[&tool, &rule, &path]);
        // One suppressed result must not cancel the rule's other results in the file.
        let exception = if live.is_none() { name.clone() } else { format!("{name}:suppressed") };
        findings.extend(live.map(|group| finding(*group, name, &tool, &rule)));
        if let Some(mut group) = suppressed {
            let reason = group.justification.take().unwrap_or_else(|| english!("signal.suppressed", tool));
            findings
                .push(finding(*group, exception, &tool, &rule).accepted(&reason, &english!("signal.suppressed_until")));
        }
    }
    Ok(findings)
}

fn add(groups: &mut Groups, run: &Run, result: &Value) -> Result<(), String> {
    if result["message"].is_null() {
        return Err(english!("signal.no_message"));
    }
    let Some(category) = category(run, result) else { return Ok(()) };
    let (place, message) = (run.place(result)?, run.message(result));
    let rule = Some(run.rule_id(result)).filter(|id| !id.is_empty()).unwrap_or(&message).to_owned();
    let (key, line) = ((run.tool.clone(), place.stable.clone(), rule), place.line);
    let lead = Lead { category, place, message: message.clone(), help: run.rule(result)["helpUri"].text().to_owned() };
    let group = match &mut groups.entry(key).or_default()[usize::from(is_suppressed(result))] {
        Some(group) => {
            if category == FINDING && group.lead.category != FINDING {
                group.lead = lead;
            }
            group
        }
        none => {
            let (count, lines, messages, justification) = Default::default();
            none.insert(Box::new(Group { count, lines, messages, justification, lead }))
        }
    };
    group.count += 1;
    group.lines.extend(line);
    if group.lines.len() > MOST_LINES + 1 {
        group.lines.pop_last();
    }
    if group.count <= MOST_MESSAGES && group.messages.last() != Some(&message) {
        group.messages.push(message);
    }
    let justification = || result["suppressions"].items().iter().find_map(|entry| entry["justification"].some());
    group.justification = group.justification.take().or_else(justification);
    Ok(())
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

fn finding(Group { count, lines, messages, lead, .. }: Group, fingerprint: String, tool: &str, rule: &str) -> Finding {
    let mut detail = format!("{count} result{}", if count == 1 { "" } else { "s" });
    if !lines.is_empty() {
        let shown: Vec<_> = lines.iter().take(MOST_LINES).map(u64::to_string).collect();
        let (plural, more) =
            (if lines.len() > 1 { "s" } else { "" }, if lines.len() > MOST_LINES { " and more" } else { "" });
        detail += &format!(" at line{plural} {}{more}", shown.join(", "));
    }
    let Lead { category, place, message, help } = lead;
    let (scope, location) = match place.path.as_str() {
        "" => ("fingerprint", format!("{tool} {rule}")),
        path => ("file", path.to_owned()),
    };
    Finding::new(&format!("sarif-{tool}"), category, fingerprint, scope, &location)
        .with(meta::TITLE, &if message == rule { message } else { format!("{rule}: {message}") })
        .with(meta::DETAIL, &format!("{detail}\n{}", messages.join("\n")))
        .with(meta::URL, &help)
        .line(place.line)
}
