//! Makes the integrator's task for a candidate, and the evidence that its issue shows.

use std::collections::BTreeSet;

use atta_text::markdown::line;
use atta_text::{Language, english, headline, message};
use atta_wire::{HotLocation, Task};

use super::choose::digest_of;
use crate::{Candidate, Deposit, Finding, meta};

const SHOWN: usize = 12;
const OPEN_ISSUES: usize = 100;

pub struct Background<'a> {
    /// The location's deposits, newest first.
    pub deposits: &'a [Deposit],
    /// The title and the URL of each open issue.
    pub open_issues: &'a [(String, String)],
    pub language: &'a str,
    pub held: bool,
}

fn metadata_text<'a>(deposit: &'a Deposit, key: &str) -> &'a str {
    deposit.metadata.get(key).and_then(|value| value.as_str()).unwrap_or_default()
}

fn newest<'a>(finding: &Finding, deposits: &'a [Deposit]) -> Option<&'a Deposit> {
    let own = |deposit: &&Deposit| deposit.strength > 0.0 && deposit.worker == finding.worker;
    let named = |deposit: &&Deposit| metadata_text(deposit, meta::FINGERPRINT) == finding.fingerprint;
    let unnamed = |deposit: &&Deposit| {
        metadata_text(deposit, meta::FINGERPRINT).is_empty()
            && finding.fingerprint.ends_with(metadata_text(deposit, meta::CATEGORY))
    };
    deposits.iter().filter(own).find(named).or(deposits.iter().filter(own).find(unnamed))
}

/// Strangers can write an error's message, so it is shown as code and never as prose.
fn signal(finding: &Finding, deposit: Option<&Deposit>) -> String {
    let head = format!("{}, {:+.1}, {}", line(&finding.worker), finding.strength, finding.newest.strftime("%F"));
    let keys = [meta::TITLE, meta::CATEGORY, meta::LINE, meta::ENDPOINT, meta::SQL, meta::URL, meta::DETAIL];
    let fact = |key: &&str| {
        let value = deposit?.metadata.get(*key)?;
        Some(format!("{key}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    };
    let place = deposit.map(|deposit| format!("{}: {}", deposit.scope, deposit.location));
    let facts: Vec<String> =
        place.into_iter().chain(keys.iter().filter_map(fact)).map(|fact| fact.chars().take(1200).collect()).collect();
    let facts = facts.join("\n").replace("```", "'''");
    if facts.is_empty() { format!("{head}\n") } else { format!("{head}\n```text\n{facts}\n```\n") }
}

pub fn task(candidate: &Candidate, background: &Background) -> Task {
    let (hotspot, deposits) = (&candidate.hotspot, background.deposits);
    let mut task = Task { language: background.language.to_owned(), ..Task::default() };
    let language = Language::named(background.language);
    let shown: Vec<_> =
        candidate.findings.iter().take(SHOWN).map(|finding| (finding, newest(finding, deposits))).collect();
    let against: Vec<&Deposit> = deposits.iter().filter(|deposit| deposit.strength < 0.0).collect();

    let decisions = against.iter().map(|deposit| {
        let reason = line(&headline(metadata_text(deposit, meta::REASON), 400));
        format!("{}, {}: {reason}", deposit.at.strftime("%F"), line(&deposit.worker))
    });
    let is_newer = |finding: &Finding| against.first().is_some_and(|last| finding.newest > last.at);
    let changes = shown.iter().filter(|(finding, _)| is_newer(finding)).map(|(finding, deposit)| {
        let title = deposit.map(|deposit| metadata_text(deposit, meta::TITLE)).filter(|title| !title.is_empty());
        let title =
            headline(title.unwrap_or(&finding.fingerprint), 200).replace('`', "'").replace(char::is_control, " ");
        format!("{}, {:+.1}: `{title}`", line(&finding.worker), finding.strength)
    });
    let evidence = message!(
        language,
        "field.evidence",
        location = line(&hotspot.location),
        scope = line(&hotspot.scope),
        score = format!("{:.1}", hotspot.score),
        signals = Vec::from_iter(shown.iter().map(|(finding, deposit)| signal(finding, *deposit))),
        weaker = candidate.findings.len() - shown.len(),
        decisions = Vec::from_iter(BTreeSet::from_iter(decisions).into_iter().rev().take(SHOWN)),
        changes = Vec::from_iter(changes),
    );
    let open_issues =
        background.open_issues.iter().take(OPEN_ISSUES).map(|(title, url)| (line(&headline(title, 200)), url));
    task.title = headline(&message!(language, "field.title", location = hotspot.location), 200);
    task.body = english!("field.task", title = task.title, evidence, open_issues = Vec::from_iter(open_issues)) + "\n";
    let cited: Vec<&Deposit> = shown.iter().filter_map(|(_, deposit)| *deposit).collect();
    task.origin = Some(atta_wire::task::Origin::HotLocation(HotLocation {
        scope: hotspot.scope.clone(),
        location: hotspot.location.clone(),
        findings: BTreeSet::from_iter(candidate.findings.iter().map(|finding| finding.fingerprint.clone()))
            .into_iter()
            .collect(),
        digest: digest_of(candidate),
        strength: hotspot.current_strength,
        deposits: serde_json::to_string(&cited).unwrap_or_default(),
        evidence,
        returned: !candidate.overrules.is_empty(),
        held: background.held,
    }));
    task
}

/// Returns the deposits that [`task`] stored as evidence.
pub fn cited(subject: &HotLocation) -> serde_json::Result<Vec<Deposit>> {
    serde_json::from_str(&subject.deposits)
}
