//! Makes the integrator's task for a candidate, and the evidence that its issue shows.

use std::collections::{BTreeMap, BTreeSet};

use atta_text::markdown::line;
use atta_text::{Language, english, headline, message, without_local_paths};
use atta_wire::{CitedSignal, HotLocation, Task, TrackerHabits};
use jiff::Timestamp;

use super::evidence::{Evidence, Links, code};
use crate::location::FILE;
use crate::weights::{FileWeight, PathWeights};
use crate::{Candidate, Deposit, Finding, Frame, Mapping, Settings, Tree, meta};

const SHOWN: usize = 12;
/// So many errors get their likely commits.
const TRACED: usize = 3;
const OPEN_ISSUES: usize = 100;

pub struct Background<'a> {
    /// The location's deposits, newest first.
    pub deposits: &'a [Deposit],
    /// The title and the URL of each of atta's own open issues.
    pub open_issues: &'a [(String, String)],
    pub tree: &'a Tree,
    pub settings: &'a Settings,
    pub links: Option<&'a Links>,
    /// What [`likely_commits`](super::likely_commits) says about each of the [`new_errors`], by its fingerprint.
    pub commits: &'a BTreeMap<String, String>,
    pub loop_tracker: TrackerHabits,
    pub people_tracker: TrackerHabits,
    pub language: &'a str,
    pub held: bool,
}

pub(super) fn shown<'a>(candidate: &'a Candidate, deposits: &'a [Deposit]) -> Vec<Evidence<'a>> {
    candidate.findings.iter().take(SHOWN).map(|finding| Evidence::new(finding, deposits)).collect()
}

/// Returns the fingerprint, the repository's frames and the first event of each of the candidate's strongest errors.
pub fn new_errors(candidate: &Candidate, deposits: &[Deposit], tree: &Tree) -> Vec<(String, Vec<Frame>, Timestamp)> {
    let errors = shown(candidate, deposits).into_iter().filter(|it| it.has_stack()).take(TRACED);
    errors.map(|it| (it.finding.fingerprint.clone(), it.frames(tree), it.since())).collect()
}

/// Returns a line of Markdown for each of the strongest findings.
pub fn summaries(
    findings: &[Finding],
    deposits: &[Deposit],
    (tree, links): (&Tree, Option<&Links>),
    language: Language,
) -> Vec<String> {
    findings.iter().take(SHOWN).map(|finding| Evidence::new(finding, deposits).summary(tree, links, language)).collect()
}

fn signal(evidence: &Evidence, file: FileWeight, background: &Background) -> CitedSignal {
    let (finding, settings) = (evidence.finding, background.settings);
    let [category, rule] = [meta::CATEGORY, meta::RULE].map(|key| evidence.text(key));
    let weight = settings.weight(&finding.worker, category, "") * settings.rule_weight(rule);
    let title = evidence.title();
    let name = if rule.is_empty() { title.split_once(": ").map_or(title, |(name, _)| name) } else { rule };
    CitedSignal {
        fingerprint: finding.fingerprint.clone(),
        worker: finding.worker.clone(),
        category: category.to_owned(),
        rule: rule.to_owned(),
        name: headline(name, 200),
        strength: finding.strength / (weight * file.weight * file.discount).max(f64::MIN_POSITIVE),
        commits: background.commits.get(&finding.fingerprint).map_or("", |text| text.trim()).to_owned(),
        minor: finding.minor,
        summary: evidence.summary(background.tree, background.links, Language::named(background.language)),
        detail: evidence.detail(background.tree),
        is_tied: false,
    }
}

/// Says what was decided at the location earlier, and which findings are newer than that.
fn earlier(shown: &[Evidence], deposits: &[Deposit], language: Language) -> String {
    let against: Vec<&Deposit> = deposits.iter().filter(|deposit| deposit.strength < 0.0).collect();
    let decisions = against.iter().map(|deposit| {
        let reason = line(&headline(&without_local_paths(deposit.text(meta::REASON)), 400));
        format!("{}, {}: {reason}", deposit.at.strftime("%F"), line(&deposit.worker))
    });
    let newer = shown.iter().filter(|it| against.first().is_some_and(|last| it.finding.newest > last.at));
    let changes =
        newer.map(|it| format!("{}, {:+.1}: {}", line(&it.finding.worker), it.finding.strength, code(it.title())));
    message!(
        language,
        "field.earlier",
        decisions = Vec::from_iter(BTreeSet::from_iter(decisions).into_iter().rev().take(SHOWN)),
        changes = Vec::from_iter(changes),
    )
}

pub fn task(candidate: &Candidate, background: &Background) -> Task {
    let (hotspot, shown) = (&candidate.hotspot, shown(candidate, background.deposits));
    let mut task = Task { language: background.language.to_owned(), ..Task::default() };
    let language = Language::named(background.language);
    let file = match hotspot.scope == FILE && hotspot.mapping == Mapping::Mapped {
        true => PathWeights::new(background.settings).of(&hotspot.location),
        false => FileWeight::FULL,
    };
    let signals: Vec<CitedSignal> = shown.iter().map(|evidence| signal(evidence, file, background)).collect();
    let (context, location) =
        (earlier(&shown, background.deposits, language).trim().to_owned(), without_local_paths(&hotspot.location));
    let commits =
        signals.iter().map(|signal| signal.commits.as_str()).find(|text| !text.is_empty()).unwrap_or_default();
    let evidence = message!(
        language,
        "field.evidence",
        location = line(&location),
        scope = line(&hotspot.scope),
        score = format!("{:.1}", hotspot.score),
        signals = Vec::from_iter((1..).zip(&signals).map(|(number, it): (usize, _)| (number, &it.summary, &it.detail))),
        weaker = candidate.findings.len() - shown.len(),
        context = [commits, &context].join("\n\n").trim(),
    );
    let open_issues =
        background.open_issues.iter().take(OPEN_ISSUES).map(|(title, url)| (line(&headline(title, 200)), url));
    task.title = headline(&message!(language, "field.title", location), 200);
    task.body = english!("field.task", title = task.title, evidence, open_issues = Vec::from_iter(open_issues)) + "\n";
    let cited: Vec<&Deposit> = shown.iter().filter_map(Evidence::newest).collect();
    // No judgement may cover an error that the role was not shown. Such an error is judged later.
    let judged = candidate.findings.iter().enumerate().filter(|(rank, finding)| *rank < SHOWN || finding.minor);
    task.origin = Some(atta_wire::task::Origin::HotLocation(HotLocation {
        scope: hotspot.scope.clone(),
        location: hotspot.location.clone(),
        findings: BTreeSet::from_iter(judged.map(|(_, finding)| finding.fingerprint.clone())).into_iter().collect(),
        digest: digest_of(candidate),
        strength: hotspot.current_strength,
        deposits: serde_json::to_string(&cited).unwrap_or_default(),
        evidence,
        returned: !candidate.overrules.is_empty(),
        held: background.held,
        came_back: false,
        signals,
        context,
        loop_tracker: Some(background.loop_tracker.clone()),
        people_tracker: Some(background.people_tracker.clone()),
        ..HotLocation::default()
    }));
    task
}

/// Returns the deposits that [`task`] stored as evidence.
pub fn cited(subject: &HotLocation) -> serde_json::Result<Vec<Deposit>> {
    serde_json::from_str(&subject.deposits)
}

/// Hashes a candidate's findings. Decay does not change the hash.
pub(super) fn digest_of(candidate: &Candidate) -> String {
    let mut findings: Vec<_> =
        candidate.findings.iter().map(|finding| (&finding.fingerprint, &finding.worker, finding.newest)).collect();
    findings.sort();
    atta_wire::digest(format!("{findings:?}"))
}
