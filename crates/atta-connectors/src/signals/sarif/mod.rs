//! SARIF 2.1.0. The results of one rule in one file are one finding.

mod heading;
mod run;

use std::collections::BTreeMap;
use std::io::Read;

use atta_field::meta;
use atta_screen::secrets::Secrets;
use atta_text::{JsonReader, english};
use serde_json::{Map, Value};

use self::heading::ITEM_BYTES;
use self::run::Run;
use super::finding::{Finding, fingerprint};
use super::found::{Found, MOST_FINDINGS, TEXT_BYTES, too_many};
use super::strengths::{DOUBTFUL, FINDING};
use super::texts::{Text, Texts};
use crate::json::Lenient;

const MOST_LINES: usize = 30;
const MOST_MESSAGES: usize = 5;
/// Only these fields of a result are looked at.
const USED: [&str; 9] =
    ["ruleId", "message", "locations", "level", "ruleIndex", "rule", "kind", "baselineState", "suppressions"];

/// What is kept of the results of one rule in one file.
struct Group {
    count: usize,
    /// The lowest line numbers in order, with one more than is shown.
    lines: Vec<u64>,
    messages: Vec<Text>,
    justification: Option<Text>,
    lead: Lead,
}

/// The first of a group's most severe results.
struct Lead {
    category: &'static str,
    path: Text,
    line: Option<u64>,
    message: Text,
    help: Text,
}

struct Groups {
    /// The key is the tool, the path and the rule. Suppressed results have the second group.
    by_key: BTreeMap<[Text; 3], [Option<Box<Group>>; 2]>,
    count: usize,
    texts: Texts,
}

pub fn check_version(log: &Map<String, Value>) -> Result<(), String> {
    let is_first = log.get("version").is_some_and(|version| version.text().starts_with("1."));
    if is_first { Err(english!("signal.sarif_1")) } else { Ok(()) }
}

/// Reads the value of a log's `runs`, and returns false if that is no list. What a result refers to may come after it,
/// so `json` skips a run's results, and `behind` then reads them.
pub fn read_runs<R: Read>(
    json: &mut JsonReader<R>,
    behind: &mut JsonReader<R>,
    secrets: &Secrets,
    found: &mut Found,
) -> Result<bool, String> {
    let mut groups = Groups { by_key: BTreeMap::new(), count: 0, texts: Texts::new(TEXT_BYTES) };
    let is_list = json.items(|json, number| {
        let heading = heading::read(json, secrets)?;
        let (run, start) = (Run::new(&heading), heading.results.ok_or_else(|| english!("signal.no_results", number))?);
        behind.pass_bytes(start - behind.offset())?;
        let read = behind.items(|json, index| {
            let added = json.object(&USED, ITEM_BYTES).map_err(String::from).and_then(|mut result| {
                secrets.mask_json(&mut result);
                groups.add(&run, &result)
            });
            added.map_err(|cause| english!("signal.in_result", number, index, cause))
        });
        read.map(drop)
    })?;
    for ([tool, path, rule], [live, suppressed]) in groups.by_key {
        let name = fingerprint("sarif", &[&tool, &rule, &path]);
        // One suppressed result must not cancel the rule's other results in the file.
        let exception = if live.is_none() { name.clone() } else { format!("{name}:suppressed") };
        if let Some(group) = live {
            found.add(finding(*group, name, &tool, &rule))?;
        }
        if let Some(mut group) = suppressed {
            let reason =
                group.justification.take().unwrap_or_else(|| english!("signal.suppressed", tool = &*tool).into());
            found.add(
                finding(*group, exception, &tool, &rule).accepted(&reason, &english!("signal.suppressed_until")),
            )?;
        }
    }
    Ok(is_list)
}

impl Groups {
    fn add(&mut self, run: &Run, result: &Value) -> Result<(), String> {
        if result["message"].is_null() {
            return Err(english!("signal.no_message"));
        }
        let Some(category) = category(run, result) else { return Ok(()) };
        let (place, message, texts) = (run.place(result)?, run.message(result), &mut self.texts);
        let rule = Some(run.rule_id(result)).filter(|id| !id.is_empty()).unwrap_or(&message);
        let key = [texts.keep(&run.tool)?, texts.keep(&place.stable)?, texts.keep(rule)?];
        let mut lead = || {
            let help = texts.keep(run.rule(result).map_or("", |rule| &rule.help))?;
            let (path, message) = (texts.keep(&place.path)?, texts.keep(&message)?);
            Ok::<_, String>(Lead { category, path, line: place.line, message, help })
        };
        let group = match &mut self.by_key.entry(key).or_default()[usize::from(is_suppressed(result))] {
            Some(group) => {
                if category == FINDING && group.lead.category != FINDING {
                    group.lead = lead()?;
                }
                group
            }
            None if self.count == MOST_FINDINGS => return Err(too_many()),
            none => {
                self.count += 1;
                // Most groups have one result.
                let (lines, messages) = (Vec::with_capacity(1), Vec::with_capacity(1));
                none.insert(Box::new(Group { count: 0, lines, messages, justification: None, lead: lead()? }))
            }
        };
        group.count += 1;
        if let Some(line) = place.line
            && let Err(at @ ..=MOST_LINES) = group.lines.binary_search(&line)
        {
            group.lines.insert(at, line);
            group.lines.truncate(MOST_LINES + 1);
        }
        if group.count <= MOST_MESSAGES && group.messages.last().is_none_or(|last| **last != message) {
            group.messages.push(texts.keep(&message)?);
        }
        if group.justification.is_none() {
            let stated = result["suppressions"].items().iter().find_map(|entry| entry["justification"].some());
            group.justification = stated.map(|text| texts.keep(&text)).transpose()?;
        }
        Ok(())
    }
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
    let Lead { category, path, line, message, help } = lead;
    let (scope, location) = match &*path {
        "" => ("fingerprint", format!("{tool} {rule}")),
        path => ("file", path.to_owned()),
    };
    Finding::new(&format!("sarif-{tool}"), category, fingerprint, scope, &location)
        .with(meta::TITLE, &if *message == *rule { rule.to_owned() } else { format!("{rule}: {message}") })
        .with(meta::DETAIL, &format!("{detail}\n{}", messages.join("\n")))
        .with(meta::URL, &help)
        .line(line)
}
