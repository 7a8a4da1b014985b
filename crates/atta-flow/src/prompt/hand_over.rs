//! Shows the result of an earlier step.

use std::collections::BTreeMap;

use atta_text::{english, tail};
use atta_wire::{Brief, CheckResult, CheckStatus, Finding, HandOver};
use serde_json::Value;

use super::failures::failures;

const OUTPUT_BYTES: usize = 8 << 10;
/// Output that is not the reason why the work came back gets less room.
const BACKGROUND_BYTES: usize = 3 << 10;

/// The output of a check, and the file that contains all of it.
pub struct Attachment {
    pub path: String,
    pub text: String,
}

/// The logs of checks, by the name of their blob.
pub type Logs = BTreeMap<String, Attachment>;

pub(super) fn hand_over(from: &HandOver, brief: &Brief, logs: &Logs) -> String {
    let is_objection = brief.objections.contains(from);
    let checks = from.checks.iter().filter_map(|one| check(one, logs.get(&one.log), is_objection));
    english!(
        "prompt.hand_over",
        role = from.role,
        is_own = from.role == brief.role,
        step = from.step,
        is_outdated = from.is_outdated,
        summary = from.summary,
        findings = Vec::from_iter(from.findings.iter().map(finding)),
        output = structured_output(from, brief),
        notes = from.notes,
        checks = Vec::from_iter(checks),
    )
}

/// Leaves out what the brief has in another place, and what only atta reads.
fn structured_output(from: &HandOver, brief: &Brief) -> Option<String> {
    let Ok(Value::Object(mut output)) = serde_json::from_str(&from.output) else { return None };
    if let Some(decisions) = output.get_mut("decisions").and_then(Value::as_array_mut) {
        let elsewhere = || brief.assumptions.iter().chain(brief.replies.iter().map(|reply| &reply.question));
        let is_elsewhere = |question: &str| elsewhere().any(|text| text.contains(question));
        decisions.retain(|decision| !decision["question"].as_str().is_some_and(is_elsewhere));
    }
    // A dispute goes only to the reviewer who made the finding, under its own heading.
    output.retain(|key, value| {
        !["disputes", "size"].contains(&key.as_str()) && value.as_array().is_none_or(|items| !items.is_empty())
    });
    (!output.is_empty()).then(|| Value::Object(output).to_string())
}

/// Returns `None` if the hand-over's summary says all that there is to say.
fn check(check: &CheckResult, log: Option<&Attachment>, is_objection: bool) -> Option<String> {
    let counts = check.counts.map(|counts| {
        english!("prompt.counts", passed = counts.passed, failed = counts.failed, skipped = counts.skipped)
    });
    let (name, status) = (&check.name, check.status().word());
    let Some(log) = log else { return counts.map(|counts| english!("prompt.counted_check", name, status, counts)) };
    let room = if is_objection && check.status() == CheckStatus::Failed { OUTPUT_BYTES } else { BACKGROUND_BYTES };
    let output = failures(&log.text, room);
    let listed = |tests: &[String]| tail(&tests.join("\n"), room).to_owned();
    Some(english!(
        "prompt.check",
        name,
        status,
        counts,
        command = check.command,
        failed_tests = listed(&check.failed_tests),
        lost_tests = listed(&check.lost_tests),
        inherited_tests = listed(&check.inherited_tests),
        flaky_tests = listed(&check.flaky_tests),
        is_cut = output != log.text,
        bytes = log.text.len(),
        path = log.path,
        output,
    ))
}

pub(super) fn finding(finding: &Finding) -> String {
    let heading = format!("{} [{}] {}", finding.id, finding.severity().word(), finding.place());
    format!("{}: {}", heading.trim_end(), finding.text)
}
