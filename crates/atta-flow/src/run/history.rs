//! What has happened in a run: its rounds, its attempts and people's actions.

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::{CheckResult, Continued, Entered, Failure, FailureKind, Left, Ordered, Report, Settled, Spend, Via};

use super::round::{PartResult, Round, RoundPart};
use crate::model::{AttemptNo, Job, LaneName, Micros, StepOutcome, StepPath};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    pub rounds: Vec<Round>,
    pub attempts: Vec<Attempt>,
    pub human_actions: Vec<HumanAction>,
    /// These are the actions that do not continue the run: cancellations, and decisions on proposals.
    pub other_actions: Vec<HumanAction>,
    /// The ids of the commands that have been taken, so that a repeat is recognised.
    commands: BTreeSet<String>,
    pub(crate) recent: SinceLastHumanAction,
}

/// These counters start again whenever a person continues the run.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct SinceLastHumanAction {
    pub began: Micros,
    /// The index of the first attempt since then.
    pub first_attempt: usize,
    /// The run was woken early after this many attempts, so their retry delays no longer apply.
    pub woken_before: usize,
    /// For each bounded edge, the ids of the must-fix findings behind each pass over it.
    pub passes: BTreeMap<String, Vec<BTreeSet<String>>>,
    /// The steps that work was sent back to, each with the git tree that was rejected.
    pub rejected: BTreeSet<(StepPath, String)>,
    /// The run must take in people's commits on its branch before it continues.
    pub adoption_due: bool,
    /// The person chose the step to continue from.
    pub steered: bool,
}

/// Indexes a round of the history, and a part of that round.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PartRef {
    pub round: usize,
    pub part: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub number: AttemptNo,
    pub job: Job,
    /// This is `None` for upkeep, which belongs to no step.
    pub part: Option<PartRef>,
    pub lane: LaneName,
    /// This is empty if the attempt goes to the run's own pool.
    pub pool: String,
    pub status: AttemptStatus,
    pub spend: Option<Spend>,
    pub ordered_at: Micros,
    pub ended_at: Option<Micros>,
    /// The attempt's worker was lost, and may still report what it spent.
    pub unsettled: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum AttemptStatus {
    Open,
    Succeeded,
    Failed(Failure),
}

impl Attempt {
    pub fn failure(&self) -> Option<&Failure> {
        match &self.status {
            AttemptStatus::Failed(failure) => Some(failure),
            AttemptStatus::Open | AttemptStatus::Succeeded => None,
        }
    }

    /// Returns true if the attempt was put off before it used anything.
    pub(crate) fn used_nothing(&self) -> bool {
        self.failure().is_some_and(Failure::is_postponement)
            && self.spend.as_ref().is_none_or(|spend| !spend.partial && spend.models.is_empty())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct HumanAction {
    pub at: Micros,
    pub by: String,
    pub what: Deed,
    /// The question and the person's words, if the action was a reply.
    pub reply: Option<atta_wire::Reply>,
    pub seen: Seen,
}

/// How an action came, and what the run showed at that time.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Seen {
    pub via: Via,
    pub commit: String,
    /// What the action was about, besides a question: the cause of a stop, a comment to post, or a proposal.
    pub about: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Deed {
    Answered,
    Chose(String),
    /// Holds the person's words.
    AskedForRevision(String),
    Steered,
    Resumed {
        added_usd: f64,
        added_steps: u32,
        reason: String,
    },
    /// Holds the person's reason, as the next two do.
    Cancelled(String),
    AcceptedProposal(String),
    RejectedProposal(String),
}

impl HumanAction {
    /// Returns the person's own words.
    pub fn text(&self) -> &str {
        match &self.what {
            Deed::Answered | Deed::Chose(_) | Deed::Steered => self.reply.as_ref().map_or("", |reply| &reply.text),
            Deed::AskedForRevision(text)
            | Deed::Resumed { reason: text, .. }
            | Deed::Cancelled(text)
            | Deed::AcceptedProposal(text)
            | Deed::RejectedProposal(text) => text,
        }
    }
}

impl History {
    pub fn has_taken(&self, command_id: &str) -> bool {
        self.commands.contains(command_id)
    }

    pub fn attempt(&self, number: AttemptNo) -> Option<&Attempt> {
        self.attempts.get(number.index()?)
    }

    /// Returns the attempts that were ordered before this one, the latest first.
    pub(crate) fn attempts_before(&self, attempt: &Attempt) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().take(attempt.number.index().unwrap_or(0)).rev()
    }

    /// Returns the attempts since a person last continued the run.
    pub(crate) fn recent_attempts(&self) -> &[Attempt] {
        self.attempts.get(self.recent.first_attempt..).unwrap_or_default()
    }

    pub(crate) fn round_of(&self, attempt: &Attempt) -> Option<&Round> {
        self.rounds.get(attempt.part?.round)
    }

    pub fn part_of(&self, attempt: &Attempt) -> Option<&RoundPart> {
        self.round_of(attempt)?.parts.get(attempt.part?.part)
    }

    /// Refers to a part of the last round.
    pub(crate) fn current_part(&self, part: usize) -> Option<PartRef> {
        Some(PartRef { round: self.rounds.len().checked_sub(1)?, part })
    }

    /// Leaves out the rounds of contests.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &RoundPart> {
        self.rounds.iter().filter(|round| !round.is_contest()).flat_map(|round| &round.parts)
    }

    /// Returns the results of the last part that ran any check.
    pub(super) fn latest_checks(&self) -> Vec<CheckResult> {
        self.parts().rev().map(RoundPart::checks).find(|checks| !checks.is_empty()).unwrap_or_default().to_vec()
    }

    fn attempt_mut(&mut self, number: u32) -> Option<&mut Attempt> {
        self.attempts.get_mut(AttemptNo::from(number).index()?)
    }

    pub(super) fn apply_command(&mut self, id: &str) {
        if !id.is_empty() {
            self.commands.insert(id.to_owned());
        }
    }

    pub(super) fn apply_entered(&mut self, entered: &Entered, tree: &str, at: Micros) {
        let (path, parts) = (StepPath::from(&entered.path), entered.parts.iter().map(RoundPart::new).collect());
        self.rounds.push(Round { path, at, tree: tree.to_owned(), parts, outcome: None });
    }

    pub(super) fn apply_ordered(&mut self, ordered: &Ordered, job: Job, lane: LaneName, at: Micros) {
        self.attempts.push(Attempt {
            number: ordered.attempt.into(),
            job,
            part: self.current_part(ordered.part as usize).filter(|_| job.spec().in_step),
            lane,
            pool: ordered.pool.clone(),
            status: AttemptStatus::Open,
            spend: None,
            ordered_at: at,
            ended_at: None,
            unsettled: false,
        });
    }

    pub(super) fn apply_reported(&mut self, report: &Report, at: Micros) {
        let Some(attempt) = self.attempt_mut(report.attempt) else { return };
        attempt.status = report.failure().cloned().map_or(AttemptStatus::Succeeded, AttemptStatus::Failed);
        attempt.unsettled = report.failure().is_some_and(|failure| failure.kind() == FailureKind::Lost);
        (attempt.spend, attempt.ended_at) = (report.spend.clone(), Some(at));
    }

    /// An attempt that failed has notes, but no result.
    pub(super) fn apply_result(&mut self, at: PartRef, result: Option<PartResult>, notes: Vec<String>) {
        let Some(part) = self.rounds.get_mut(at.round).and_then(|round| round.parts.get_mut(at.part)) else { return };
        part.notes.extend(notes);
        part.result = result.or(part.result.take());
    }

    pub(super) fn apply_settled(&mut self, settled: &Settled) {
        let Some(attempt) = self.attempt_mut(settled.attempt) else { return };
        (attempt.spend, attempt.unsettled) = (settled.spend.clone(), false);
    }

    pub(super) fn apply_left(&mut self, left: &Left) {
        let Some(round) = self.rounds.last_mut() else { return };
        round.outcome = Some(StepOutcome::named(&left.outcome));
    }

    /// The last round has written nothing, so its summary must not stand for the change.
    pub(super) fn apply_answered(&mut self) {
        self.rounds.last_mut().into_iter().flat_map(|round| &mut round.parts).for_each(|part| part.writes = false);
    }

    pub(super) fn apply_counted_pass(&mut self, edge: &str, blocking: BTreeSet<String>) {
        self.recent.passes.entry(edge.to_owned()).or_default().push(blocking);
    }

    pub(super) fn apply_rejection(&mut self, step: StepPath, tree: &str) {
        self.recent.rejected.insert((step, tree.to_owned()));
    }

    pub(super) fn apply_early_wake(&mut self) {
        self.recent.woken_before = self.attempts.len();
    }

    pub(super) fn apply_adoption_due(&mut self, due: bool) {
        self.recent.adoption_due = due;
    }

    pub(super) fn apply_steered(&mut self, by: &str, steer: atta_wire::Reply, seen: Seen, at: Micros) {
        self.human_actions.push(HumanAction { at, by: by.to_owned(), what: Deed::Steered, reply: Some(steer), seen });
    }

    pub(super) fn apply_other_action(&mut self, by: &str, what: Deed, seen: Seen, at: Micros) {
        self.other_actions.push(HumanAction { at, by: by.to_owned(), what, reply: None, seen });
    }

    pub(super) fn apply_continued(&mut self, continued: &Continued, seen: Seen, at: Micros) {
        let what = match &continued.reply {
            Some(reply) if reply.choice.is_empty() => Deed::Answered,
            Some(reply) => Deed::Chose(reply.choice.clone()),
            None if let Some(revision) = &continued.revision => {
                Deed::AskedForRevision(Vec::from_iter(revision.with_text().map(|one| one.text.as_str())).join("\n\n"))
            }
            None => Deed::Resumed {
                added_usd: continued.added_usd,
                added_steps: continued.added_steps,
                reason: continued.reason.clone(),
            },
        };
        self.human_actions.push(HumanAction {
            at,
            by: continued.by.clone(),
            what,
            reply: continued.reply.clone(),
            seen,
        });
        self.recent = SinceLastHumanAction {
            began: at,
            first_attempt: self.attempts.len(),
            // A publish that failed counts too, because a person may have created or moved the branch since.
            adoption_due: self.attempts.iter().any(|attempt| attempt.job == Job::Publish),
            steered: continued.steered,
            ..SinceLastHumanAction::default()
        };
    }
}
