//! What each candidate has handed in, and which of them can still win.

use std::collections::BTreeSet;

use atta_wire::{Candidate, Checkpoint, HandOver, Verdict};

use crate::model::StepOutcome;
use crate::run::{Round, RoundPart, Run};

pub(super) struct Entry<'a> {
    round: &'a Round,
    pub part: &'a RoundPart,
    pub work: &'a Checkpoint,
    pub checks: Option<&'a RoundPart>,
    pub is_change: bool,
    pub lines: u64,
}

impl Entry<'_> {
    pub fn number(&self) -> u32 {
        self.part.candidate
    }

    pub fn is_finished(&self) -> bool {
        self.part.has_verdict(Verdict::Done)
    }

    /// Returns `None` if no checks have run to their end on this candidate.
    pub fn has_passed(&self) -> Option<bool> {
        Some(self.checks?.verdict()? == StepOutcome::Pass)
    }

    pub fn for_judge(&self, run: &Run) -> Candidate {
        let own = run.hand_over(self.round, self.part);
        let hand_over = HandOver {
            checks: self.checks.map(|part| part.checks().to_vec()).unwrap_or_default(),
            notes: own.notes.iter().cloned().chain(self.checks.and_then(RoundPart::summary)).collect(),
            ..own
        };
        Candidate { number: self.number(), work: Some(self.work.clone()), hand_over: Some(hand_over) }
    }
}

pub(super) fn entries(run: &Run) -> Vec<Entry<'_>> {
    let Some((round, later)) = run.history.rounds.get(run.contest.round..).and_then(<[Round]>::split_first) else {
        return Vec::new();
    };
    let entry = |part| entry(run, round, later, part);
    round.parts.iter().map(entry).collect()
}

fn entry<'a>(run: &'a Run, round: &'a Round, later: &'a [Round], part: &'a RoundPart) -> Entry<'a> {
    let work = run.contest.work_of(part.candidate).unwrap_or(&run.work.head);
    Entry {
        round,
        part,
        work,
        checks: later.iter().flat_map(|round| &round.parts).find(|own| own.candidate == part.candidate),
        is_change: work.tree != round.tree,
        lines: run.contest.reports_of(part.candidate).iter().fold(0, |sum, report| report.lines.saturating_add(sum)),
    }
}

/// Returns the finished candidates. Of several with the same files, only the first counts.
pub(super) fn distinct(run: &Run) -> Vec<Entry<'_>> {
    let mut trees = BTreeSet::new();
    entries(run).into_iter().filter(|entry| entry.is_finished() && trees.insert(&entry.work.tree)).collect()
}

/// If no change has passed the checks, all candidates stay. One that says that nothing needs to change always does.
pub(super) fn finalists(run: &Run) -> Vec<Entry<'_>> {
    let mut entries = distinct(run);
    if entries.iter().any(|entry| entry.has_passed() == Some(true)) {
        entries.retain(|entry| entry.has_passed() == Some(true) || !entry.is_change);
    }
    entries
}
