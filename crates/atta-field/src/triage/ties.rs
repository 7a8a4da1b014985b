//! Finds what candidates have in common, because one cause can show at several locations.

use std::collections::BTreeSet;

use atta_text::english;
use atta_text::markdown::line;
use atta_wire::task::Origin;
use atta_wire::{CitedSignal, HotLocation, Task, digest};
use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::task::shown;
use crate::history::Suspect;
use crate::location::{Code, FILE};
use crate::{Candidate, Deposit, Frame, Mapping, Tree, meta};

/// A task shows at most this many related candidates, and this many signals of each.
pub const MOST_RELATED: usize = 12;
const RELATED_SIGNALS: usize = 4;
const FRAMES: usize = 8;
/// A finding this many times weaker than the strongest ties nothing. Otherwise a note on style would tie all files.
const WEAK: f64 = 4.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Error,
    Frame,
    /// The candidate is this file.
    At,
    /// A stack passes through this file.
    Through,
    Rule,
    Commit,
}

/// What one finding or one candidate may have in common with another. Each text is a hash.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ties(BTreeSet<(Kind, String)>);

/// Returns the words of an error's title. Those with digits are left out, because they differ between its events.
pub(super) fn constant_words(title: &str) -> impl Iterator<Item = &str> {
    let words = title.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty() && !word.contains(|c: char| c.is_ascii_digit()))
}

impl Ties {
    /// Reads what [`add_related`] has stored.
    pub fn of_run(subject: &HotLocation) -> Self {
        serde_json::from_str(&subject.ties).unwrap_or_default()
    }

    fn add(&mut self, kind: Kind, text: &str) {
        self.0.extend((!text.is_empty()).then(|| (kind, format!("{:.12}", digest(text)))));
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    fn shared<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Kind> + 'a {
        // Two stacks that only pass through the same file have nothing in common.
        let counterpart = |kind| match kind {
            Kind::At => Kind::Through,
            Kind::Through => Kind::At,
            Kind::Error | Kind::Frame | Kind::Rule | Kind::Commit => kind,
        };
        self.0.iter().filter(move |(kind, text)| other.0.contains(&(counterpart(*kind), text.clone()))).map(|tie| tie.0)
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.shared(other).next().is_some()
    }
}

/// The ties of a candidate, in all and by the fingerprint of each finding.
#[derive(Debug, Clone, Default)]
pub struct CandidateTies {
    pub all: Ties,
    findings: Vec<(String, Ties)>,
}

impl CandidateTies {
    /// `suspects` are the likely commits of the candidate's strongest error.
    pub fn new(candidate: &Candidate, deposits: &[Deposit], tree: &Tree, suspects: &[Suspect]) -> Self {
        let (place, mut ties) = (&candidate.hotspot, Self::default());
        let (strongest, mut suspects) = (candidate.findings.first().map_or(0.0, |first| first.strength), suspects);
        for evidence in shown(candidate, deposits).iter().filter(|it| it.finding.strength * WEAK >= strongest) {
            let mut own = of_finding(evidence, &place.location, tree);
            own.add(Kind::At, if place.scope == FILE { &place.location } else { "" });
            if evidence.has_stack() {
                // The less likely ones are often sweeping commits, which would tie all errors.
                let suspects = std::mem::take(&mut suspects);
                let likeliest = suspects.first().into_iter().chain(suspects.iter().min_by_key(|it| -it.commit.at));
                likeliest.for_each(|suspect| own.add(Kind::Commit, &suspect.commit.id));
            }
            ties.all.merge(&own);
            ties.findings.push((evidence.finding.fingerprint.clone(), own));
        }
        ties
    }
}

fn of_finding(evidence: &Evidence, location: &str, tree: &Tree) -> Ties {
    let (mut ties, rule) = (Ties::default(), evidence.text(meta::RULE));
    ties.add(Kind::Rule, &rule.to_lowercase());
    ties.add(
        Kind::Error,
        Some(evidence.text(meta::FINGERPRINT)).filter(|own| *own != crate::DRIFT).unwrap_or_default(),
    );
    ties.add(Kind::Commit, evidence.text(meta::COMMIT));
    if evidence.is_error() {
        let words = Vec::from_iter(constant_words(evidence.text(meta::TITLE)));
        ties.add(Kind::Error, &words.join(" ").to_lowercase());
    }
    let listed = evidence.newest().and_then(|deposit| deposit.metadata.get(meta::FRAMES)?.as_array());
    for path in listed.into_iter().flatten().filter_map(|path| path.as_str()).take(FRAMES) {
        let code = Code::find(tree, FILE, path);
        if code.mapping == Mapping::Mapped {
            ties.add(Kind::Frame, &Frame::at(&code).location());
            ties.add(Kind::Through, if code.file == location { "" } else { &code.file });
        }
    }
    for frame in evidence.frames(tree).iter().take(FRAMES).filter(|_| evidence.has_stack()) {
        ties.add(Kind::Frame, &frame.location());
        ties.add(Kind::Through, if frame.path == location { "" } else { &frame.path });
    }
    ties
}

/// Returns the positions of the candidates that are shown with the one at `own`. Those with most in common come first.
pub fn related(ties: &[Option<CandidateTies>], own: usize) -> Vec<usize> {
    let Some(ours) = &ties[own] else { return Vec::new() };
    let closeness = |theirs: &CandidateTies| {
        let kinds = BTreeSet::from_iter(ours.all.shared(&theirs.all));
        // Many errors pass through the same middleware, so one error in common says more than many frames.
        kinds.first().map(|first| (*first, std::cmp::Reverse(ours.all.shared(&theirs.all).count())))
    };
    let others = ties.iter().enumerate().filter(|(index, _)| *index != own);
    let mut found = Vec::from_iter(others.filter_map(|(index, theirs)| Some((closeness(theirs.as_ref()?)?, index))));
    found.sort();
    found.into_iter().take(MOST_RELATED).map(|(_, index)| index).collect()
}

/// Adds the related candidates to a task. Each comes as the subject of its own task.
pub fn add_related(task: &mut Task, ties: &CandidateTies, related: Vec<(HotLocation, &CandidateTies)>) {
    let Some(Origin::HotLocation(subject)) = &mut task.origin else { return };
    let (mut reserved, mut number, mut parts) = (ties.all.clone(), subject.signals.len(), Vec::new());
    for (mut other, theirs) in related {
        reserved.merge(&theirs.all);
        for signal in &mut other.signals {
            let is_tied = |(finding, own): &(String, Ties)| *finding == signal.fingerprint && own.meets(&ties.all);
            signal.is_tied = theirs.findings.iter().any(is_tied);
        }
        other.signals.sort_by_key(|signal| !signal.is_tied);
        other.signals.truncate(RELATED_SIGNALS);
        // Nobody judges the findings that are not shown.
        let is_shown = |finding: &str| other.signals.iter().any(|signal| signal.fingerprint == finding);
        let mut cited = super::cited(&other).unwrap_or_default();
        cited.retain(|deposit| is_shown(&deposit.finding()));
        let findings = other.findings.iter().filter(|finding| is_shown(finding)).cloned().collect();
        let name = |kind| match kind {
            Kind::Error => "an error",
            Kind::Frame | Kind::At | Kind::Through => "frames",
            Kind::Rule => "a rule",
            Kind::Commit => "a commit",
        };
        let signals = other.signals.iter().map(|CitedSignal { summary, detail, .. }| {
            number += 1;
            (number, summary, detail)
        });
        parts.push(english!(
            "field.related_candidate",
            location = line(&other.location),
            shared = Vec::from_iter(BTreeSet::from_iter(ties.all.shared(&theirs.all).map(name))),
            signals = Vec::from_iter(signals),
        ));
        let HotLocation { scope, location, digest, strength, returned, signals, .. } = other;
        let deposits = serde_json::to_string(&cited).unwrap_or_default();
        let rest = HotLocation::default();
        subject.related.push(HotLocation {
            scope,
            location,
            findings,
            digest,
            strength,
            deposits,
            returned,
            signals,
            ..rest
        });
    }
    subject.ties = serde_json::to_string(&reserved).unwrap_or_default();
    if !parts.is_empty() {
        task.body += &format!("\n{}\n", english!("field.related", parts).trim_end());
    }
}
