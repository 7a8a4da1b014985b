//! Questions about a run whose answers need more than one of its parts.

use std::collections::{BTreeMap, BTreeSet};

use atta_text::english;
use atta_wire::write::Kind;
use atta_wire::{CommentPlace, Finding, HandOver, Problem, PullState, State, Task, Ticket};

use super::history::{Attempt, AttemptStatus};
use super::round::{PartResult, Round, RoundPart};
use super::state::Run;
use super::status::Position;
use crate::model::{Halt, ItemKey, PullOutcome, Question, StepPath, Write};

impl Run {
    pub(crate) fn last_writing_step(&self) -> Option<StepPath> {
        self.history.rounds.iter().rfind(|round| round.has_writer()).map(|round| round.path.clone())
    }

    /// Returns the language in which atta writes to people about this run.
    pub fn language(&self) -> atta_text::Language {
        atta_text::Language::of(self.task())
    }

    pub fn state(&self) -> State {
        self.status.state()
    }

    pub fn task(&self) -> &Task {
        &self.items.task
    }

    /// Returns the ticket that the run works on or investigates.
    pub fn ticket(&self) -> Option<&Ticket> {
        self.task().ticket().or_else(|| self.task().bug_report()?.ticket.as_ref())
    }

    pub(crate) fn place_of_questions(&self) -> CommentPlace {
        if self.task().ticket().is_some() { CommentPlace::Ticket } else { CommentPlace::Pull }
    }

    /// Returns the ticket on which people may give the run orders. An investigation's counts once it has a report.
    pub fn heard_ticket(&self) -> Option<&Ticket> {
        let is_posted = |write: &Write| matches!(write.kind, Kind::Posting(_)) && !self.outbox.is_pending(write);
        self.task().ticket().or(self.ticket().filter(|_| self.outbox.queued.iter().any(is_posted)))
    }

    /// Returns true if the run still claims its ticket. A stopped or failed run does, because it can be resumed.
    pub fn is_unfinished(&self) -> bool {
        self.state() != State::Done && self.state() != State::Cancelled
    }

    /// Returns the step that the run is in or before.
    pub fn step(&self) -> Option<&StepPath> {
        match &self.status.position {
            Position::Before(step) => Some(step),
            Position::Inside => self.history.rounds.last().map(|round| &round.path),
            Position::End(_) => None,
        }
    }

    /// Returns the round that the run is in.
    pub(crate) fn current_round(&self) -> Option<&Round> {
        self.history.rounds.last().filter(|_| self.status.position == Position::Inside)
    }

    /// Returns the work item that the run is in, or ended in.
    pub fn item(&self) -> Option<ItemKey> {
        self.step().or(self.history.rounds.last().map(|round| &round.path))?.item()
    }

    pub fn open_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.history.attempts.iter().filter(|attempt| attempt.status == AttemptStatus::Open)
    }

    /// Returns true if this halt ends the run whatever its work looks like.
    pub(crate) fn is_abandoned_by(&self, halt: &Halt) -> bool {
        halt.state == State::Cancelled || self.pull.has_ended()
    }

    /// Returns true if the worker of an open attempt should stop.
    pub fn recalls(&self, attempt: &Attempt) -> bool {
        attempt.job.spec().recallable && self.status.pending_halt().is_some_and(|halt| self.is_abandoned_by(halt))
    }

    /// Returns the path of the attempt's step, or the name of its job if it is upkeep.
    pub fn name_of(&self, attempt: &Attempt) -> &str {
        self.history.round_of(attempt).map_or(attempt.job.spec().name, |round| &round.path)
    }

    /// Returns the path that orders and transcripts show. Upkeep is in parentheses, as in `(publish)`.
    pub fn path_of(&self, attempt: &Attempt) -> String {
        let name = self.name_of(attempt);
        if attempt.part.is_some() { name.to_owned() } else { format!("({name})") }
    }

    /// Returns true if the edge should poll the run's pull request or its ticket.
    pub fn is_followed(&self) -> bool {
        match &self.pull.latest {
            _ if self.state() == State::Cancelled => false,
            Some(_) => !self.pull.has_ended(),
            None if self.task().ticket().is_some() => self.state() != State::Done,
            None => self.heard_ticket().is_some(),
        }
    }

    pub fn awaits_ci(&self) -> bool {
        self.status.sleep().is_some() || self.status.question() == Some(Question::Ci)
    }

    /// Returns `None` until the pull request is merged or closed.
    pub fn pull_outcome(&self) -> Option<PullOutcome> {
        let pull = self.pull.latest.as_ref()?;
        match pull.state() {
            PullState::Merged if self.pull.is_touched() || !self.work.pushed.contains(pull.head.as_str()) => {
                Some(PullOutcome::MergedAfterChanges)
            }
            PullState::Merged => Some(PullOutcome::MergedUntouched),
            PullState::Closed => Some(PullOutcome::Rejected),
            PullState::Open | PullState::Unspecified => None,
        }
    }

    /// Returns the last part in which a writing role had a result.
    pub(crate) fn last_written(&self) -> Option<&RoundPart> {
        self.history.parts().rfind(|part| part.writes && part.role_result().is_some())
    }

    /// Returns the tests that writing roles say they have removed on purpose.
    pub(crate) fn removed_tests(&self) -> Vec<String> {
        BTreeSet::from_iter(self.history.parts().flat_map(RoundPart::removed_tests)).into_iter().collect()
    }

    /// Returns the checks whose latest run was a focused one.
    pub(crate) fn deferred_checks(&self) -> Vec<String> {
        let results = self.history.parts().flat_map(RoundPart::checks);
        let latest: BTreeMap<&String, bool> = results.map(|check| (&check.name, check.deferred)).collect();
        latest.into_iter().filter(|(_, deferred)| *deferred).map(|(name, _)| name.clone()).collect()
    }

    /// Returns the findings of each role's latest review, without those that are waived or answered.
    pub fn open_findings(&self) -> Vec<&Finding> {
        let is_review = |part: &&RoundPart| match &part.result {
            Some(PartResult::Role(result)) => result.is_judgement(),
            // These are the findings of review bots.
            Some(PartResult::Judged(judged)) => !judged.findings.is_empty(),
            Some(PartResult::Checks(_)) | None => false,
        };
        let latest: BTreeMap<&String, &RoundPart> =
            self.history.parts().filter(is_review).map(|part| (&part.role, part)).collect();
        let is_answered =
            |finding: &Finding| finding.comment.as_ref().is_some_and(|comment| !self.outbox.awaits_reply(comment));
        let findings = latest.into_values().flat_map(RoundPart::findings);
        findings.filter(|finding| !self.review.waived.contains(&finding.id) && !is_answered(finding)).collect()
    }

    /// Returns the parts of the last finished round of each of `steps`.
    pub(crate) fn latest_results(&self, steps: &[StepPath]) -> Vec<(&Round, &RoundPart)> {
        let has_result = |round: &Round| round.outcome.is_some() && !round.parts.iter().all(|part| part.skipped);
        let latest = |step| self.history.rounds.iter().rfind(|round| round.path.is_within(step) && has_result(round));
        steps.iter().filter_map(latest).flat_map(|round| round.parts.iter().map(move |part| (round, part))).collect()
    }

    /// Returns a part's result as later roles are shown it.
    pub(crate) fn hand_over(&self, round: &Round, part: &RoundPart) -> HandOver {
        let is_shown = |finding: &&Finding| part.role_result().is_none() || !self.review.waived.contains(&finding.id);
        HandOver {
            step: round.path.to_string(),
            role: part.role.clone(),
            summary: part.summary().unwrap_or_default(),
            findings: part.findings().iter().filter(is_shown).cloned().collect(),
            checks: part.checks().to_vec(),
            notes: part.notes.clone(),
            output: part.role_result().map(|result| result.output.clone()).unwrap_or_default(),
            is_outdated: !part.checks().is_empty() && round.tree != self.work.head.tree,
        }
    }

    /// Returns the parts that sent the work back in the last finished round. Gates that only routed it are skipped.
    pub(crate) fn objections(&self) -> Vec<(&Round, &RoundPart)> {
        let has_judged = |round: &&Round| {
            let only_routes =
                |part: &RoundPart| matches!(&part.result, Some(PartResult::Judged(judged)) if !judged.objects);
            round.parts.iter().all(|part| part.result.is_some()) && !round.parts.iter().all(only_routes)
        };
        let earlier = || self.history.rounds.iter().rev().filter(|round| round.outcome.is_some()).find(has_judged);
        let last = self.current_round().filter(has_judged).or_else(earlier);
        let parts = last.into_iter().flat_map(|round| round.parts.iter().map(move |part| (round, part)));
        parts.filter(|(_, part)| part.objects(&self.review.waived)).collect()
    }

    /// Returns the ids of the must-fix findings in the objections.
    pub(crate) fn blocking_findings(&self) -> BTreeSet<String> {
        let findings = self.objections().into_iter().flat_map(|(_, part)| part.findings());
        let blocking = findings.filter(|finding| finding.must_fix() && !self.review.waived.contains(&finding.id));
        blocking.map(|finding| finding.id.clone()).collect()
    }

    /// Makes the refusal of a command. `what` continues the sentence "run ID".
    pub(crate) fn refusal(&self, what: String, hint: impl Into<String>) -> Problem {
        Problem::new(english!("refusal.run", id = self.header.id, what), hint)
    }
}
