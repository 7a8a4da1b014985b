//! Collects the values for a role's prompt. The words are in atta-text's `templates/en/prompt.j2`.

use std::collections::BTreeMap;

use atta_text::{Language, english, tail};
use atta_wire::{Brief, CheckResult, Finding, HandOver, Task};
use serde_json::Value;

use crate::definition::criteria::Criterion;
use crate::definition::role::Role;

const DIFF_EXCERPT: usize = 96 << 10;
const LOG_EXCERPT: usize = 16 << 10;

pub struct Prompt {
    /// This part is the same for every run of the role in a release. It comes first, so that providers can cache it.
    pub standing: String,
    pub brief: String,
}

impl Prompt {
    pub fn whole(&self) -> String {
        format!("{}\n{}", self.standing, self.brief)
    }
}

/// A text that may be too long for a prompt, and the file that contains all of it.
pub struct Attachment {
    pub path: String,
    pub text: String,
}

/// The parts of a prompt that come from the release.
pub struct Guidance<'a> {
    pub role: &'a Role,
    pub instructions: String,
    /// The path and text of the repository's rules, and then of its review criteria.
    pub rules: Vec<(&'a str, &'a str)>,
    /// The review criteria that apply only to some files.
    pub criteria: Vec<&'a Criterion>,
    /// The name and command of each check that atta will run.
    pub checks: Vec<(String, String)>,
    /// The repository's pull request template.
    pub template: &'a str,
    /// The patterns of the repository's test files.
    pub test_files: Vec<String>,
}

/// The parts of a prompt that the worker reads from its checkout and from the broker.
pub struct Evidence {
    pub base_commit: String,
    pub diff: Option<Attachment>,
    /// The logs of checks, by the name of their blob.
    pub logs: BTreeMap<String, Attachment>,
    pub changed: Vec<String>,
    /// The name and path of each file that came with a bug report.
    pub exhibits: Vec<(String, String)>,
}

pub fn render(guidance: &Guidance, brief: &Brief, evidence: &Evidence) -> Prompt {
    Prompt { standing: standing(guidance) + "\n\n", brief: briefing(guidance, brief, evidence) + "\n\n" }
}

fn standing(guidance: &Guidance) -> String {
    let role = guidance.role;
    english!(
        "prompt.standing",
        rules = guidance.rules,
        checks = labelled(&guidance.checks),
        role_prompt = role.prompt.trim_end(),
        writes = role.writes(),
        runs_commands = role.runs,
        pull_request_template = guidance.template,
        limited_to_tests = role.only.is_some(),
        test_files = guidance.test_files,
        instructions = guidance.instructions.trim_end(),
    )
}

fn briefing(guidance: &Guidance, brief: &Brief, evidence: &Evidence) -> String {
    let ticket = brief.unit.as_ref().map(|ticket| {
        let titles = Vec::from_iter(ticket.items.iter().map(|item| &item.title));
        english!("prompt.ticket", body = ticket.body, titles)
    });
    let replies = brief
        .replies
        .iter()
        .map(|reply| english!("prompt.reply", question = reply.question, choice = reply.choice, text = reply.text));
    let hand_overs = |all: &[HandOver]| Vec::from_iter(all.iter().map(|one| hand_over(one, &brief.role, evidence)));
    let diff = evidence
        .diff
        .as_ref()
        .map(|diff| excerpt(diff, &diff.text[..diff.text.floor_char_boundary(DIFF_EXCERPT)], false));
    // A writing role may change any file, so it gets every criterion.
    let criteria =
        guidance.criteria.iter().filter(|criterion| guidance.role.writes() || criterion.concerns(&evidence.changed));
    let disputes =
        brief.contested.iter().map(|one| (one.finding.as_ref().map(finding).unwrap_or_default(), &one.reason));
    english!(
        "prompt.brief",
        ticket,
        task = brief.task.as_ref().map(task),
        attached_files = labelled(&evidence.exhibits),
        replies = Vec::from_iter(replies),
        hand_overs = hand_overs(&brief.inputs),
        assumptions = brief.assumptions,
        notes = brief.circumstances,
        reviews = guidance.role.reviews,
        removed_tests = brief.removed_tests,
        diff,
        base_commit = evidence.base_commit,
        investigates = brief.task.as_ref().is_some_and(|task| task.bug_report().is_some()),
        review_criteria = Vec::from_iter(criteria.map(|criterion| (&criterion.paths, &criterion.text))),
        revision = brief.revision,
        objections = hand_overs(&brief.objections),
        disputes = Vec::from_iter(disputes),
        last_failure = brief.last_failure,
        now = format!("{:.16}Z", crate::model::Micros(brief.now)),
        role = brief.role,
        schema = guidance.role.schema(brief).to_string(),
    )
}

fn task(task: &Task) -> String {
    let criteria = crate::features::acceptance::unjudged(task);
    english!(
        "prompt.task",
        body = task.body,
        items = Vec::from_iter(task.items.iter().map(|item| &item.body)),
        criteria = Vec::from_iter(criteria.iter().map(|one| format!("{}. {}", one.number, one.label()))),
        japanese = Language::of(task) == Language::Japanese,
        language = task.language,
    )
}

fn hand_over(from: &HandOver, reader: &str, evidence: &Evidence) -> String {
    let checks = from.checks.iter().filter_map(|one| Some(check(one, evidence.logs.get(&one.log)?)));
    english!(
        "prompt.hand_over",
        role = from.role,
        is_own = from.role == reader,
        step = from.step,
        summary = from.summary,
        findings = Vec::from_iter(from.findings.iter().map(finding)),
        output = structured_output(from),
        notes = from.notes,
        checks = Vec::from_iter(checks),
    )
}

fn structured_output(from: &HandOver) -> Option<String> {
    let Ok(Value::Object(mut output)) = serde_json::from_str(&from.output) else { return None };
    // A dispute goes only to the reviewer who made the finding, under its own heading.
    output.retain(|key, value| key != "disputes" && value.as_array().is_none_or(|items| !items.is_empty()));
    (!output.is_empty()).then(|| Value::Object(output).to_string())
}

fn check(check: &CheckResult, log: &Attachment) -> String {
    let listed = |tests: &[String]| tail(&tests.join("\n"), LOG_EXCERPT).to_owned();
    english!(
        "prompt.check",
        name = check.name,
        status = check.status().word(),
        command = check.command,
        failed_tests = listed(&check.failed_tests),
        lost_tests = listed(&check.lost_tests),
        inherited_tests = listed(&check.inherited_tests),
        flaky_tests = listed(&check.flaky_tests),
        output = excerpt(log, tail(&log.text, LOG_EXCERPT), true),
    )
}

fn excerpt(whole: &Attachment, text: &str, is_end: bool) -> String {
    let bytes = whole.text.len();
    english!("prompt.excerpt", text, is_cut = text.len() < bytes, is_end, bytes, path = whole.path)
}

fn finding(finding: &Finding) -> String {
    let heading = format!("{} [{}] {}", finding.id, finding.severity().word(), finding.place());
    format!("{}: {}", heading.trim_end(), finding.text)
}

fn labelled(pairs: &[(String, String)]) -> Vec<String> {
    pairs.iter().map(|(name, value)| format!("{name}: {value}")).collect()
}
