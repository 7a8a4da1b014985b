//! Collects the values for a role's prompt. The words are in atta-text's `templates/en/prompt.j2`.

use atta_text::{Language, english, headline};
use atta_wire::{Brief, Candidate, HandOver, Task, TicketFacts};
use serde_json::Value;

use super::diff::{self, Diff};
use super::hand_over::{Logs, finding, hand_over};
use crate::definition::criteria::Criterion;
use crate::definition::role::{Files, Role};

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

impl Guidance<'_> {
    /// Returns the JSON Schema of the role's whole result.
    pub fn schema(&self, brief: &Brief) -> Value {
        self.role.schema(brief, !self.template.is_empty())
    }
}

/// The parts of a prompt that the worker reads from its checkout and from the broker.
pub struct Evidence {
    pub base_commit: String,
    pub diff: Option<Diff>,
    pub logs: Logs,
    /// The change of each of the brief's candidates.
    pub candidates: Vec<Diff>,
    /// The subjects of the base's latest commits.
    pub recent_commits: Vec<String>,
    pub changed: Vec<String>,
    /// The name and path of each attached file, and of each file of the evidence.
    pub exhibits: Vec<(String, String)>,
    /// Says for each other such file why it could not be converted.
    pub unread: Vec<String>,
}

pub fn render(guidance: &Guidance, brief: &Brief, evidence: &Evidence) -> Prompt {
    Prompt { standing: standing(guidance, brief) + "\n\n", brief: briefing(guidance, brief, evidence) + "\n\n" }
}

fn standing(guidance: &Guidance, brief: &Brief) -> String {
    let role = guidance.role;
    english!(
        "prompt.standing",
        rules = guidance.rules,
        checks = labelled(&guidance.checks),
        role_prompt = role.prompt.trim_end(),
        writes = role.writes(),
        may_reject = brief.may_reject,
        has_findings = role.has_findings(brief),
        lists_decisions = role.output["properties"]["decisions"]["items"]["properties"].get("noticeable").is_some(),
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
    let replies = brief.replies.iter().map(|reply| {
        english!(
            "prompt.reply",
            question = reply.question,
            choice = reply.choice,
            text = reply.text,
            is_steer = reply.is_steer()
        )
    });
    let hand_overs = |all: &[HandOver]| Vec::from_iter(all.iter().map(|one| hand_over(one, brief, &evidence.logs)));
    let diff = evidence.diff.as_ref().map(|own| diff::show(own, if brief.is_reviewed { 0 } else { diff::PATCH_BYTES }));
    let schema = guidance.schema(brief);
    let has_output = |field: &str| schema["properties"]["output"]["properties"].get(field).is_some();
    let subjects = evidence.recent_commits.iter().filter(|_| has_output("commit_message"));
    // A writing role may change any file, so it gets every criterion.
    let criteria =
        guidance.criteria.iter().filter(|criterion| guidance.role.writes() || criterion.concerns(&evidence.changed));
    let disputes =
        brief.contested.iter().map(|one| (one.finding.as_ref().map(finding).unwrap_or_default(), &one.reason));
    let facts = facts(brief);
    english!(
        "prompt.brief",
        ticket,
        fields = fields(&facts),
        linked_tickets = Vec::from_iter(facts.iter().flat_map(|facts| &facts.linked)),
        unread_files = evidence.unread,
        task = brief.task.as_ref().map(|own| task(own, guidance.role.judges_criteria())),
        attached_files = labelled(&evidence.exhibits),
        replies = Vec::from_iter(replies),
        hand_overs = hand_overs(&brief.inputs),
        earlier_reviews = hand_overs(&brief.earlier_reviews),
        is_reviewed = brief.is_reviewed,
        has_items = brief.task.as_ref().is_some_and(|task| task.items.len() > 1),
        earlier_findings = Vec::from_iter(brief.cited.iter().map(finding)),
        is_candidate = brief.candidate > 0,
        candidates = candidates(brief, evidence),
        reviews_alone = brief.reviews_alone,
        assumptions = brief.assumptions,
        notes = brief.circumstances,
        reviews = guidance.role.reviews,
        removed_tests = brief.removed_tests,
        diff,
        base_commit = evidence.base_commit,
        judges_criteria = guidance.role.judges_criteria(),
        recent_commits = Vec::from_iter(subjects.map(|subject| headline(subject, 120))),
        conflicts = brief.conflicts,
        review_criteria = Vec::from_iter(criteria.map(|criterion| (&criterion.paths, &criterion.text))),
        revision = brief.revision,
        objections = hand_overs(&brief.objections),
        has_findings = brief.objections.iter().any(|from| !from.findings.is_empty()),
        writes_code = guidance.role.writes() && guidance.role.only != Some(Files::Tests),
        writes_tests = guidance.role.only == Some(Files::Tests),
        may_dispute = has_output("disputes"),
        disputes = Vec::from_iter(disputes),
        last_failure = brief.last_failure,
        now = format!("{:.16}Z", crate::model::Micros(brief.now)),
        role = brief.role,
        schema = schema.to_string(),
    )
}

/// A role that works on one item gets the facts of that item and of the whole ticket.
fn facts(brief: &Brief) -> Vec<&TicketFacts> {
    let tasks = || brief.unit.iter().chain(&brief.task);
    let is_own = |facts: &&TicketFacts| {
        brief.unit.is_none() || tasks().filter_map(Task::ticket).any(|ticket| ticket.id == facts.ticket)
    };
    tasks().flat_map(|task| &task.facts).filter(is_own).collect()
}

fn fields(facts: &[&TicketFacts]) -> Vec<String> {
    let of_ticket = |own: &&TicketFacts| {
        let start = if facts.len() > 1 { format!("[{}] ", own.ticket) } else { String::new() };
        Vec::from_iter(own.fields.iter().map(|field| format!("{start}{field}")))
    };
    facts.iter().flat_map(of_ticket).collect()
}

fn candidates(brief: &Brief, evidence: &Evidence) -> Vec<String> {
    let show = |(candidate, own): (&Candidate, &Diff)| {
        english!(
            "prompt.candidate",
            number = candidate.number,
            commit = candidate.work.as_ref().map(|work| &work.commit),
            hand_over = candidate.hand_over.as_ref().map(|from| hand_over(from, brief, &evidence.logs)),
            diff = (!own.files.is_empty()).then(|| diff::show(own, diff::PATCH_BYTES / brief.candidates.len())),
        )
    };
    brief.candidates.iter().zip(&evidence.candidates).map(show).collect()
}

fn task(task: &Task, judges_criteria: bool) -> String {
    let mut criteria = crate::features::acceptance::unjudged(task);
    // Only a role that judges them needs their numbers.
    let is_shown = |text: &str| task.items.iter().chain([task]).any(|one| one.body.contains(text));
    if !judges_criteria && criteria.iter().all(|one| is_shown(&one.text)) {
        criteria.clear();
    }
    english!(
        "prompt.task",
        body = task.body,
        items = Vec::from_iter(task.items.iter().map(|item| &item.body)),
        criteria = Vec::from_iter(criteria.iter().map(|one| format!("{}. {}", one.number, one.label()))),
        judges_criteria,
        japanese = Language::of(task) == Language::Japanese,
        language = task.language,
    )
}

fn labelled(pairs: &[(String, String)]) -> Vec<String> {
    pairs.iter().map(|(name, value)| format!("{name}: {value}")).collect()
}
