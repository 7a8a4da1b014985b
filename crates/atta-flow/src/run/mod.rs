//! The state of a run: a fold over its log.

mod evolve;

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::{
    Base, Checkpoint, ChecksResult, Concern, Failure, Finding, Halt, Job, Judged, Part, Reply, RoleResult, Sleep,
    Spend, Started, State, Task, Verdict,
};

use crate::checks;

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// The UTC day of a time, counted from the Unix epoch.
pub fn day_of(micros: i64) -> i64 {
    micros.div_euclid(MICROS_PER_DAY)
}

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
    pub baseline: Option<ChecksResult>,
    pub visits: Vec<Visit>,
    pub attempts: Vec<Attempt>,

    pub replies: Vec<Reply>,
    pub assumptions: Vec<String>,
    pub notes: Vec<String>,
    pub added_usd: f64,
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
    /// By step and outcome: for each pass over a bounded edge, the must-fix findings behind it.
    pub passes: BTreeMap<(String, String), Vec<BTreeSet<String>>>,
    /// The trees that were sent back, with the step that they were sent to.
    pub rejected: BTreeSet<(String, String)>,
    pub owes_adoption: bool,
    pub steered: bool,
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

/// One round of a step.
#[derive(Debug, Clone, PartialEq)]
pub struct Visit {
    pub path: String,
    pub turns: Vec<Turn>,
    /// `None` while it lasts, and for good if it asked, failed or was abandoned.
    pub outcome: Option<String>,
}

/// One part of a visit, and what came of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub part: Part,
    pub product: Option<Product>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Product {
    Role(RoleResult),
    Checks(ChecksResult),
    Judged(Judged),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub number: u32,
    pub job: Job,
    /// The visit and the turn, for a role or a check step.
    pub turn: Option<(usize, usize)>,
    pub lane: String,
    pub status: Status,
    pub spend: Option<Spend>,
    pub ordered_at: i64,
    pub ended_at: Option<i64>,
    /// Its worker was lost, and may yet say what it used.
    pub unsettled: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Status {
    Open,
    Succeeded,
    Failed(Failure),
}

impl Run {
    pub fn exists(&self) -> bool {
        !self.id.is_empty()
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
        attempt.job != Job::Publish && self.halting.as_ref().is_some_and(|halt| halt.state() == State::Cancelled)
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

    pub fn changed(&self) -> bool {
        self.head.tree != self.base.tree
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
        let results = self.visits.iter().flat_map(|visit| &visit.turns).filter_map(Turn::checks);
        let latest: BTreeMap<&String, bool> =
            results.flat_map(|result| &result.checks).map(|check| (&check.name, check.deferred)).collect();
        latest.into_iter().filter(|(_, deferred)| *deferred).map(|(name, _)| name.clone()).collect()
    }

    pub fn spent_usd(&self) -> f64 {
        billed(self.attempts.iter())
    }

    pub fn spent_usd_on(&self, day: i64) -> f64 {
        billed(self.attempts.iter().filter(|attempt| attempt.ended_at.map(day_of) == Some(day)))
    }

    /// The findings of each reviewing role's latest review, but for those that a person waived.
    pub fn open_findings(&self) -> Vec<&Finding> {
        let mut latest: BTreeMap<&str, &RoleResult> = BTreeMap::new();
        for turn in self.visits.iter().flat_map(|visit| &visit.turns) {
            if let Some(result) =
                turn.result().filter(|result| matches!(result.verdict(), Verdict::Done | Verdict::Reject))
            {
                latest.insert(&turn.part.role, result);
            }
        }
        latest
            .into_values()
            .flat_map(|result| &result.findings)
            .filter(|finding| !self.waived.contains(&finding.id))
            .collect()
    }

    pub(crate) fn finding(&self, id: &str) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.id == id)
    }

    /// The last visit of a step that came to an outcome.
    pub(crate) fn latest(&self, path: &str) -> Option<&Visit> {
        self.visits.iter().rev().find(|visit| visit.path == path && visit.outcome.is_some())
    }

    /// The turns that objected in the last finished visit by workers; gates in between are looked through.
    pub(crate) fn objections(&self) -> Vec<(&Visit, &Turn)> {
        let by_workers = |visit: &&Visit| {
            visit.turns.iter().all(|turn| matches!(turn.product, Some(Product::Role(_) | Product::Checks(_))))
        };
        let current = self.visits.last().filter(|_| self.position == Position::Inside).filter(by_workers);
        let last =
            current.or_else(|| self.visits.iter().rev().filter(|visit| visit.outcome.is_some()).find(by_workers));
        let turns = last.into_iter().flat_map(|visit| visit.turns.iter().map(move |turn| (visit, turn)));
        turns.filter(|(_, turn)| turn.objects(&self.waived)).collect()
    }

    /// The ids of the must-fix findings in the objections.
    pub(crate) fn blocking(&self) -> BTreeSet<String> {
        let findings =
            self.objections().into_iter().filter_map(|(_, turn)| turn.result()).flat_map(|result| &result.findings);
        findings
            .filter(|finding| finding.must_fix() && !self.waived.contains(&finding.id))
            .map(|finding| finding.id.clone())
            .collect()
    }

    fn start(&mut self, started: &Started) {
        let Started {
            id,
            repo,
            flow,
            track,
            pool,
            release,
            task,
            base,
            branch,
            requester,
            approve_design,
            notes,
            trial,
        } = started.clone();
        let (task, base) = (task.unwrap_or_default(), base.unwrap_or_default());
        let (head, created_at, updated_at) = (base.checkpoint(), self.updated_at, self.updated_at);
        let commands = std::mem::take(&mut self.commands);
        *self = Self {
            id,
            repo,
            flow,
            track,
            pool,
            release,
            task,
            base,
            branch,
            requester,
            approve_design,
            trial,
            notes,
            head,
            created_at,
            updated_at,
            commands,
            ..Self::default()
        };
    }
}

fn billed<'a>(attempts: impl Iterator<Item = &'a Attempt>) -> f64 {
    attempts.filter_map(|attempt| attempt.spend.as_ref()).fold(0.0, |sum, spend| sum + spend.billed_usd())
}

impl Attempt {
    pub fn failure(&self) -> Option<&Failure> {
        match &self.status {
            Status::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    /// Whether it was turned away, and used nothing.
    pub fn was_idle(&self) -> bool {
        self.failure().is_some_and(Failure::passes)
            && self.spend.as_ref().is_none_or(|spend| !spend.partial && spend.models.is_empty())
    }
}

impl Turn {
    pub fn checks(&self) -> Option<&ChecksResult> {
        match &self.product {
            Some(Product::Checks(result)) => Some(result),
            _ => None,
        }
    }

    pub fn result(&self) -> Option<&RoleResult> {
        match &self.product {
            Some(Product::Role(result)) => Some(result),
            _ => None,
        }
    }

    pub fn verdict(&self) -> Option<String> {
        Some(match self.product.as_ref()? {
            Product::Role(result) => result.verdict().word(),
            Product::Checks(result) => if checks::passed(result) { "pass" } else { "fail" }.to_owned(),
            Product::Judged(judged) => judged.outcome.clone(),
        })
    }

    pub fn summary(&self) -> Option<String> {
        Some(match self.product.as_ref()? {
            Product::Role(result) => result.summary.clone(),
            Product::Checks(result) => checks::summary(result),
            Product::Judged(judged) => judged.summary.clone(),
        })
    }

    pub(crate) fn objects(&self, waived: &BTreeSet<String>) -> bool {
        match &self.product {
            Some(Product::Role(result)) if result.verdict() == Verdict::Reject => {
                let mut must_fix = result.findings.iter().filter(|finding| finding.must_fix()).peekable();
                must_fix.peek().is_none() || must_fix.any(|finding| !waived.contains(&finding.id))
            }
            Some(Product::Checks(result)) => !checks::passed(result),
            _ => false,
        }
    }
}
