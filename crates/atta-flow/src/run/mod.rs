//! The state of a run: a fold over its log.

mod apply;
mod budget;
mod history;
mod items;
mod outside;

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::{
    Approval, Base, CheckResult, Checkpoint, ChecksResult, Concern, Decided, Draft, Draw, Finding, Halt, Job, Proof,
    Proposal, Reply, Sleep, Started, State, Task, Ticket, Verdict,
};

pub use self::budget::{MICROS_PER_DAY, SHARED_STOPS, day_of};
pub use self::history::{Attempt, Product, Status, Turn, Visit};
pub use self::outside::Outside;
pub(crate) use self::outside::{HANDED_OVER, READY, RERUN, UNDRAFT};
use crate::model::path;

/// Before its first event a run is empty, and `exists` is false.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Run {
    pub id: String,
    pub repo: String,
    pub flow: String,
    pub track: String,
    pub pool: String,
    pub release: String,
    pub task: Task,
    pub base: Base,
    pub branch: String,
    pub requester: String,
    pub approve_design: bool,
    pub trial: bool,
    pub created_at: i64,
    pub updated_at: i64,
    /// When it first came to be done.
    pub done_at: Option<i64>,
    pub halted_at: i64,
    /// When it first came to be done, failed, or stopped through its own fault; and whether that was not done.
    pub ended: Option<(i64, bool)>,
    pub draw: Option<Draw>,
    pub canary_workers: bool,
    /// Dollars and agent sessions of its ticket's earlier runs.
    pub earlier: (f64, u32),

    pub position: Position,
    pub halting: Option<Halt>,
    pub halt: Option<Halt>,
    pub sleep: Option<Sleep>,
    /// How often the run has halted.
    pub halts: u32,
    pub head: Checkpoint,
    pub published: Option<Checkpoint>,
    pub former_branches: Vec<String>,
    /// The commit that the screen keeps off the branch, and why.
    pub(crate) withheld: Option<(String, Vec<Concern>)>,
    pub(crate) cleared: BTreeSet<String>,
    /// The paths whose changes atta could not commit, each with the reason.
    pub(crate) left_out: BTreeMap<String, String>,
    pub baseline: Option<ChecksResult>,
    /// The checks that may prove nothing, by a person's word.
    pub(crate) approvals: Vec<Approval>,
    pub visits: Vec<Visit>,
    /// How many of them worked on an earlier text of the ticket.
    pub(crate) visits_before_edit: usize,
    pub attempts: Vec<Attempt>,

    pub replies: Vec<Reply>,
    /// What people have done to it: when, who and what.
    pub acts: Vec<(i64, String, String)>,
    /// By the gate that made them, in order.
    assumed: Vec<(String, Vec<String>)>,
    pub notes: Vec<String>,
    pub added_usd: f64,
    pub outside: Outside,
    pub proofs: Vec<Proof>,
    /// An investigation's report.
    pub draft: Option<Draft>,
    pub proposals: Vec<Proposal>,
    pub decisions: Vec<Decided>,
    /// The keys of the work items that are done.
    pub finished: BTreeSet<String>,
    /// The last item's commit, while it is not yet published.
    pub(crate) sealed: Option<Checkpoint>,
    /// The checks on that commit.
    pub(crate) reference: Vec<CheckResult>,
    /// The last work whose evidence passed or was accepted, and its checks while the base is the same.
    pub(crate) proved: Option<(Checkpoint, Vec<CheckResult>)>,
    /// The branch that holds an unfinished item, and its commit.
    pub(crate) aside: Option<(String, String)>,
    /// The files in which a merge has left conflicts.
    pub(crate) conflicts: Vec<String>,
    pub(crate) revision: Option<Revising>,
    pub(crate) asked: Vec<String>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) disputes: BTreeMap<String, OpenDispute>,
    pub(crate) waived: BTreeSet<String>,
    pub(crate) upheld: BTreeSet<String>,
    /// The notes that roles are told too.
    pub(crate) circumstances: Vec<String>,
    pub(crate) commands: BTreeSet<String>,
    pub(crate) stretch: Stretch,
}

/// What is counted from one act of a person to the next.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Stretch {
    /// The first attempt of the stretch, as an index.
    pub first_attempt: usize,
    /// Attempts before this index hold nothing up.
    pub hastened: usize,
    pub began: i64,
    /// By edge: for each pass over a bounded edge, the must-fix findings behind it.
    pub passes: BTreeMap<String, Vec<BTreeSet<String>>>,
    /// The trees that were sent back, with the step that they were sent to.
    pub rejected: BTreeSet<(String, String)>,
    pub owes_adoption: bool,
    pub steered: bool,
}

/// A person's revision, until the work is offered again.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Revising {
    pub wishes: Vec<String>,
    /// Whether each of them points at a line, or quotes what it wants.
    pub precise: bool,
    /// The roles that play, once they have been named or chosen.
    pub cast: Option<Vec<String>>,
    /// The cast is the person's own, so it limits more than the reviewers.
    pub named: bool,
    pub lines: u64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Position {
    Before(String),
    /// In the last visit.
    #[default]
    Inside,
    End(Halt),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct OpenDispute {
    pub reason: String,
    /// The reviewer has read the reason and raised the finding again.
    pub stands: bool,
}

impl Run {
    pub fn exists(&self) -> bool {
        !self.id.is_empty()
    }

    /// The one that it works on or investigates.
    pub fn ticket(&self) -> Option<&Ticket> {
        self.task.ticket.as_ref().or_else(|| self.task.case.as_ref()?.ticket.as_ref())
    }

    pub fn state(&self) -> State {
        self.halt.as_ref().map_or(State::Running, Halt::state)
    }

    pub fn attempt(&self, number: u32) -> Option<&Attempt> {
        self.attempts.get((number as usize).checked_sub(1)?)
    }

    pub fn open_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| attempt.status == Status::Open)
    }

    /// Whether an open attempt should stop. A publish is left to finish, so that the log says what is on the branch.
    pub fn recalls(&self, attempt: &Attempt) -> bool {
        let over = |halt: &Halt| halt.state() == State::Cancelled || self.outside.pull_has_ended();
        !matches!(attempt.job, Job::Publish | Job::Notify) && self.halting.as_ref().is_some_and(over)
    }

    pub fn turn_of(&self, attempt: &Attempt) -> Option<&Turn> {
        attempt.turn.map(|(visit, turn)| &self.visits[visit].turns[turn])
    }

    /// The step that an attempt belongs to, or the chore that it is.
    pub fn path_of(&self, attempt: &Attempt) -> &str {
        match (attempt.turn, attempt.job) {
            (Some((visit, _)), _) => &self.visits[visit].path,
            (None, Job::Publish) => "(publish)",
            (None, Job::Adopt) => "(adopt)",
            (None, Job::Notify) => "(notify)",
            (None, _) => "(baseline)",
        }
    }

    /// The step that the run is in or before.
    pub fn step(&self) -> Option<&str> {
        match &self.position {
            Position::Before(step) => Some(step),
            Position::Inside => self.visits.last().map(|visit| visit.path.as_str()),
            Position::End(_) => None,
        }
    }

    /// Whether the watcher should look at its pull request or its ticket.
    pub fn is_followed(&self) -> bool {
        match &self.outside.pull {
            _ if self.state() == State::Cancelled => false,
            Some(_) => !self.outside.pull_has_ended(),
            None => self.task.ticket.is_some() && self.state() != State::Done,
        }
    }

    pub fn awaits_ci(&self) -> bool {
        self.sleep.is_some()
            || self.halt.as_ref().is_some_and(|halt| halt.reason == crate::features::pull_request::next_action::CI)
    }

    pub fn assumptions(&self) -> Vec<String> {
        self.assumed.iter().flat_map(|(_, assumptions)| assumptions.clone()).collect()
    }

    pub fn changed(&self) -> bool {
        self.head.tree != self.base.tree
    }

    pub fn turns(&self) -> impl DoubleEndedIterator<Item = &Turn> {
        self.visits.iter().flat_map(|visit| &visit.turns)
    }

    /// The last turn in which a writing role had a result.
    pub(crate) fn last_written(&self) -> Option<&Turn> {
        self.turns().rfind(|turn| turn.part.writes && turn.result().is_some())
    }

    /// The tests that writing roles have said they removed on purpose.
    pub(crate) fn removed_tests(&self) -> Vec<String> {
        let named: BTreeSet<String> = self.turns().flat_map(Turn::removed_tests).collect();
        named.into_iter().collect()
    }

    pub(crate) fn unpublished(&self) -> bool {
        self.published.as_ref().map_or(self.changed(), |published| published.commit != self.head.commit)
    }

    /// Why the screen keeps the head off the branch.
    pub fn concerns(&self) -> &[Concern] {
        self.withheld.as_ref().filter(|(commit, _)| *commit == self.head.commit).map_or(&[], |(_, concerns)| concerns)
    }

    /// The checks whose latest run was a focused one.
    pub(crate) fn deferred_checks(&self) -> Vec<String> {
        let latest: BTreeMap<&String, bool> =
            self.turns().flat_map(Turn::checks).map(|check| (&check.name, check.deferred)).collect();
        latest.into_iter().filter(|(_, deferred)| *deferred).map(|(name, _)| name.clone()).collect()
    }

    /// The findings of each reviewing role's latest review, but for those that a person waived.
    pub fn open_findings(&self) -> Vec<&Finding> {
        let mut latest: BTreeMap<&str, &Turn> = BTreeMap::new();
        for turn in self.turns() {
            let judges = match &turn.product {
                Some(Product::Role(result)) => matches!(result.verdict(), Verdict::Done | Verdict::Reject),
                // For the bots, whose findings are open until they are answered.
                Some(Product::Judged(judged)) => !judged.findings.is_empty(),
                _ => false,
            };
            if judges {
                latest.insert(&turn.part.role, turn);
            }
        }
        let answered =
            |finding: &Finding| finding.remark.as_ref().is_some_and(|remark| !self.outside.awaits_reply(remark));
        let findings = latest.into_values().flat_map(Turn::findings);
        findings.filter(|finding| !self.waived.contains(&finding.id) && !answered(finding)).collect()
    }

    pub(crate) fn finding(&self, id: &str) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.id == id)
    }

    /// The last visit of a step that came to an outcome.
    pub(crate) fn latest(&self, step: &str) -> Option<&Visit> {
        let played = |visit: &Visit| visit.outcome.is_some() && !visit.turns.iter().all(|turn| turn.part.skipped);
        self.visits.iter().rev().find(|visit| path::is_within(&visit.path, step) && played(visit))
    }

    /// The turns that objected in the last finished visit by workers; gates in between are looked through.
    pub(crate) fn objections(&self) -> Vec<(&Visit, &Turn)> {
        let by_workers = |visit: &&Visit| {
            let worked = |turn: &Turn| !matches!(&turn.product, Some(Product::Judged(judged)) if !judged.objects);
            visit.turns.iter().all(|turn| turn.product.is_some()) && visit.turns.iter().any(worked)
        };
        let current = self.visits.last().filter(|_| self.position == Position::Inside).filter(by_workers);
        let last =
            current.or_else(|| self.visits.iter().rev().filter(|visit| visit.outcome.is_some()).find(by_workers));
        let turns = last.into_iter().flat_map(|visit| visit.turns.iter().map(move |turn| (visit, turn)));
        turns.filter(|(_, turn)| turn.objects(&self.waived)).collect()
    }

    /// The ids of the must-fix findings in the objections.
    pub(crate) fn blocking(&self) -> BTreeSet<String> {
        let findings = self.objections().into_iter().flat_map(|(_, turn)| turn.findings());
        findings
            .filter(|finding| finding.must_fix() && !self.waived.contains(&finding.id))
            .map(|finding| finding.id.clone())
            .collect()
    }

    /// Any other halt keeps its ticket, since it can be carried on.
    pub fn is_unfinished(&self) -> bool {
        !matches!(self.state(), State::Done | State::Cancelled)
    }

    fn start(&mut self, started: &Started) {
        let (started, now) = (started.clone(), self.updated_at);
        let base = started.base.unwrap_or_default();
        *self = Self {
            id: started.id,
            repo: started.repo,
            flow: started.flow,
            track: started.track,
            pool: started.pool,
            release: started.release,
            task: started.task.unwrap_or_default(),
            head: started.head.unwrap_or_else(|| base.checkpoint()),
            base,
            branch: started.branch,
            requester: started.requester,
            approve_design: started.approve_design,
            trial: started.trial,
            notes: started.notes,
            cleared: started.cleared.into_iter().collect(),
            draw: started.draw,
            canary_workers: started.canary_workers,
            earlier: (started.earlier_usd, started.earlier_sessions),
            created_at: now,
            updated_at: now,
            commands: std::mem::take(&mut self.commands),
            ..Self::default()
        };
    }
}
