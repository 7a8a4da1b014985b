//! SARIF 2.1.0. The results of one rule in one file are one finding.

mod gaps;
mod harm;
mod heading;
mod run;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use atta_field::location::{Base, upwards};
use atta_field::meta;
use atta_screen::secrets::Secrets;
use atta_text::{JsonReader, english};
use serde_json::{Map, Value};

use self::gaps::Gaps;
pub use self::harm::rule_code;
use self::harm::{Harm, discount};
use self::heading::ITEM_BYTES;
use self::run::{Run, decoded};
use super::Context;
use super::finding::{Finding, fingerprint};
use super::found::{Found, MOST_FINDINGS, TEXT_BYTES, too_many};
use super::texts::{Text, Texts};
use crate::json::Lenient;

const MOST_SCANS: usize = 1000;
const MOST_LINES: usize = 30;
const MOST_MESSAGES: usize = 5;
/// Only these fields of a result are looked at.
const USED: [&str; 10] = [
    "ruleId",
    "message",
    "locations",
    "level",
    "ruleIndex",
    "rule",
    "kind",
    "baselineState",
    "suppressions",
    "properties",
];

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
    harm: Harm,
    path: Text,
    line: Option<u64>,
    message: Text,
    help: Text,
}

/// The runs that one later report would replace.
#[derive(Default)]
struct Scan {
    gaps: Gaps,
    /// The scans of the folders above, if its own folder is only a guess.
    wider: Vec<String>,
    /// The folder that its first run states.
    stated: Text,
    /// The key is the path and the rule. Suppressed results have the second group.
    groups: BTreeMap<[Text; 2], [Option<Box<Group>>; 2]>,
}

struct Groups {
    /// The key is the tool and the scan's name.
    scans: BTreeMap<[Text; 2], Scan>,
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
    let mut groups = Groups { scans: BTreeMap::new(), count: 0, texts: Texts::new(TEXT_BYTES) };
    let is_list = json.items(|json, number| {
        let heading = heading::read(json, secrets)?;
        let run = Run::new(&heading);
        let scan = groups.begin(&run, found.context)?;
        let start = match heading.results {
            Some(start) => start,
            // Several tools write no list when they find nothing.
            None if heading.succeeded == Some(true) => return Ok(()),
            None => return Err(english!("signal.no_results", number)),
        };
        behind.pass_bytes(start - behind.offset())?;
        let read = behind.items(|json, index| {
            let added = json.object(&USED, ITEM_BYTES).map_err(String::from).and_then(|mut result| {
                secrets.mask_json(&mut result);
                groups.add(&scan, &run, &result)
            });
            added.map_err(|cause| english!("signal.in_result", number, index, cause))
        });
        read.map(drop)
    })?;
    let sources = found.context.layout.source_files();
    groups.scans.into_iter().try_for_each(|([tool, name], scan)| scan.add_to(found, &tool, &name, sources))?;
    Ok(is_list)
}

fn worker(tool: &str) -> String {
    format!("sarif-{tool}")
}

/// Returns the folder that a run is about, and whether that is a guess.
fn folder_of(run: &Run, context: &Context) -> (String, bool) {
    let is_placed = !run.folder.is_empty() || !(context.is_folder_guessed || context.folder.is_empty());
    // ESLint names no folder, but it lists every file that it has read, also in a clean report.
    let listed = Vec::from_iter(run.heading.artifacts.iter().filter(|_| !is_placed).map(|file| decoded(&file.uri)));
    let package = (run.tool == "eslint").then(|| context.layout.package_of(listed.iter().map(String::as_str)));
    (package.flatten().unwrap_or_else(|| context.layout.scanned_folder(&run.folder, context.folder)), !is_placed)
}

impl Scan {
    /// `sources` is the number of the repository's source files.
    fn add_to(self, found: &mut Found, tool: &str, scan: &str, sources: usize) -> Result<(), String> {
        let (mut spread, mut paths) = (BTreeMap::<Text, usize>::new(), BTreeSet::new());
        for ([_, rule], groups) in &self.groups {
            *spread.entry(rule.clone()).or_default() += usize::from(groups[0].is_some());
            paths.extend(groups.iter().flatten().map(|group| group.lead.path.clone()));
        }
        let Context { layout, folder, .. } = *found.context;
        let (base, files) =
            (layout.base(&self.stated, folder, paths.iter().map(|path| &**path)), sources.max(paths.len()));
        for ([path, rule], [live, suppressed]) in self.groups {
            let name = fingerprint("sarif", &[tool, &rule, &path]);
            let finding = |group, name: String| {
                let finding = finding(group, name.clone(), tool, &rule, &base).in_scan(scan, &name);
                if self.wider.is_empty() { finding } else { finding.set(meta::WIDER_SCANS, &self.wider[..]) }
            };
            // One suppressed result must not cancel the rule's other results in the file.
            let exception = if live.is_none() { name.clone() } else { format!("{name}:suppressed") };
            if let Some(group) = live {
                let (discount, count) = (discount(group.lead.harm, spread[&rule], files), group.count);
                found.add(finding(*group, name).set(meta::DISCOUNT, discount).set(meta::RESULTS, count))?;
            }
            if let Some(mut group) = suppressed {
                let reason = group.justification.take().unwrap_or_else(|| english!("signal.suppressed", tool).into());
                found.add(finding(*group, exception).accepted(&reason, &english!("signal.suppressed_until")))?;
            }
        }
        found.end_scan(&worker(tool), scan, self.gaps.describe(tool, &base))
    }
}

impl Groups {
    /// Returns the key of the run's scan.
    fn begin(&mut self, run: &Run, context: &Context) -> Result<[Text; 2], String> {
        let name = |folder: &str| fingerprint("scan", &[&run.tool, &run.heading.automation, folder, context.observer]);
        let (folder, is_guessed) = folder_of(run, context);
        let wider = upwards(&folder).skip(1).filter(|_| is_guessed).map(name).collect();
        let (key, stated) =
            ([self.texts.keep(&run.tool)?, self.texts.keep(&name(&folder))?], self.texts.keep(&run.folder)?);
        let scan = self.scans.entry(key.clone()).or_insert_with(|| Scan { stated, wider, ..Scan::default() });
        scan.gaps.add_run(run, &mut self.texts)?;
        if self.scans.len() > MOST_SCANS { Err(english!("signal.too_many_scans", most = MOST_SCANS)) } else { Ok(key) }
    }

    fn add(&mut self, scan: &[Text; 2], run: &Run, result: &Value) -> Result<(), String> {
        if result["message"].is_null() {
            return Err(english!("signal.no_message"));
        }
        let Some(harm) = run.harm(result) else { return Ok(()) };
        let (place, message, texts) = (run.place(result)?, run.message(result), &mut self.texts);
        let rule = Some(rule_code(&run.tool, run.rule_id(result))).filter(|id| !id.is_empty()).unwrap_or(&message);
        let key = [texts.keep(&place.stable)?, texts.keep(rule)?];
        let Scan { gaps, groups, .. } = self.scans.entry(scan.clone()).or_default();
        gaps.add_result(&run.tool, rule, &place.path, texts)?;
        let mut lead = || {
            let help = texts.keep(run.rule(result).map_or("", |rule| &rule.help))?;
            let (path, message) = (texts.keep(&place.path)?, texts.keep(&message)?);
            Ok::<_, String>(Lead { harm, path, line: place.line, message, help })
        };
        let group = match &mut groups.entry(key).or_default()[usize::from(is_suppressed(result))] {
            Some(group) => {
                if harm.exceeds(group.lead.harm) {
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

fn is_suppressed(result: &Value) -> bool {
    let entries = result["suppressions"].items();
    !entries.is_empty() && entries.iter().all(|entry| !matches!(entry["status"].text(), "rejected" | "underReview"))
}

fn finding(
    Group { count, lines, messages, lead, .. }: Group,
    fingerprint: String,
    tool: &str,
    rule: &str,
    base: &Base,
) -> Finding {
    let mut detail = format!("{count} result{}", if count == 1 { "" } else { "s" });
    if !lines.is_empty() {
        let shown: Vec<_> = lines.iter().take(MOST_LINES).map(u64::to_string).collect();
        let (plural, more) =
            (if lines.len() > 1 { "s" } else { "" }, if lines.len() > MOST_LINES { " and more" } else { "" });
        detail += &format!(" at line{plural} {}{more}", shown.join(", "));
    }
    let Lead { harm, path, line, message, help } = lead;
    let (scope, location) = match &*path {
        "" => ("fingerprint", format!("{tool} {rule}")),
        path => ("file", base.resolve(path)),
    };
    Finding::new(&worker(tool), harm.category, fingerprint, scope, &location)
        .harm(harm.factor)
        .with(meta::RULE, if *message == *rule { "" } else { rule })
        .with(meta::TITLE, &if *message == *rule { rule.to_owned() } else { format!("{rule}: {message}") })
        .with(meta::DETAIL, &format!("{detail}\n{}", messages.join("\n")))
        .with(meta::URL, &help)
        .line(line)
}
