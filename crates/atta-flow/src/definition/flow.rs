//! A flow: a graph of steps that has been checked for mistakes.

use std::collections::BTreeMap;

use atta_wire::{Limits, Phase};

pub use crate::features::review::gates::Gate;
use crate::model::path;

pub const ENDINGS: [&str; 3] = ["done", "failed", "cancelled"];

#[derive(Debug, Clone)]
pub struct Flow {
    pub start: String,
    /// Where the run goes on when a person has changed the work.
    pub reenter: Option<String>,
    pub steps: BTreeMap<String, Step>,
    /// Of a flow that is only ever called. Otherwise they are `ENDINGS`.
    pub endings: Option<Vec<String>>,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub kind: Kind,
    pub inputs: Vec<String>,
    pub edges: BTreeMap<String, Edge>,
    pub(super) line: u32,
}

#[derive(Debug, Clone)]
pub enum Kind {
    /// One worker for each action, side by side.
    Work(Vec<Action>),
    Gate(Gate),
    Ask {
        question: String,
        choices: Vec<String>,
    },
    Effect(Effect),
    /// For CI, the review bots, or the end of the pull request.
    Wait,
    Call(Box<Flow>),
    /// The flow, for each work item in turn.
    Each(Box<Flow>),
    Evidence(Phase),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    PullRequest,
    Ready,
    MergeBase,
    Commit,
    Ticket,
    FileTasks,
    FileIssue,
    SearchTickets,
    PostReport,
}

impl Effect {
    pub const ALL: [(&str, Self); 9] = [
        ("search-tickets", Self::SearchTickets),
        ("post-report", Self::PostReport),
        ("commit", Self::Commit),
        ("ticket", Self::Ticket),
        ("file-tasks", Self::FileTasks),
        ("file-issue", Self::FileIssue),
        ("pull-request", Self::PullRequest),
        ("ready", Self::Ready),
        ("merge-base", Self::MergeBase),
    ];

    /// Whether it puts the work before people.
    pub(crate) fn offers_work(self) -> bool {
        match self {
            Self::PullRequest | Self::Ready | Self::Ticket => true,
            Self::MergeBase | Self::Commit | Self::FileTasks | Self::FileIssue => false,
            Self::SearchTickets | Self::PostReport => false,
        }
    }

    pub(super) fn outcomes(self) -> &'static [&'static str] {
        match self {
            Self::PullRequest => &["done", "local"],
            Self::Ready | Self::Commit | Self::Ticket | Self::FileTasks | Self::FileIssue => &["done"],
            Self::MergeBase | Self::PostReport => &["done", "refused"],
            Self::SearchTickets => &["found", "none"],
        }
    }
}

pub(super) const PHASES: [(&str, Phase); 3] =
    [("before", Phase::Before), ("after", Phase::After), ("again", Phase::Again)];

pub(super) fn evidence_outcomes(phase: Phase) -> &'static [&'static str] {
    match phase {
        Phase::Before => &["red", "green", "invalid", "untestable", "unprovable", "proven"],
        _ => &["pass", "fail", "doubtful"],
    }
}

pub(super) const WAIT_OUTCOMES: [&str; 5] = ["clean", "fix", "conflict", "merged", "closed"];

#[derive(Debug, Clone)]
pub enum Action {
    Role(String),
    Checks(Selection),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Selection {
    All,
    Named(Vec<String>),
    /// All, each with its focused command if it has one.
    Focused,
    /// Those that have yet to run in full.
    Deferred,
}

impl Selection {
    pub const WORDS: [(&str, Self); 3] = [("all", Self::All), ("focused", Self::Focused), ("deferred", Self::Deferred)];
}

#[derive(Debug, Clone)]
pub struct Edge {
    pub target: Target,
    pub max: Option<Bound>,
    pub exhausted: Option<String>,
    /// Of the run, for an ending.
    pub reason: Option<String>,
    pub(super) line: u32,
}

#[derive(Debug, Clone)]
pub enum Target {
    Step(String),
    End(String),
}

#[derive(Debug, Clone, Copy)]
pub enum Bound {
    Rounds(u32),
    ReviewRounds,
    CiRounds,
}

impl Bound {
    pub fn rounds(self, limits: &Limits) -> u32 {
        match self {
            Self::Rounds(rounds) => rounds,
            Self::ReviewRounds => limits.review_rounds,
            Self::CiRounds => limits.ci_rounds,
        }
    }

    /// Why a run stopped at this bound.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Rounds(_) => "max_rounds",
            Self::ReviewRounds => "review_rounds",
            Self::CiRounds => "ci_rounds",
        }
    }
}

impl Flow {
    /// With those of the flows that it calls.
    pub(super) fn all_steps(&self) -> Vec<&Step> {
        self.steps.values().flat_map(Step::with_called).collect()
    }

    /// The step at a path such as `follow/watch`.
    pub fn find(&self, path: &str) -> Option<&Step> {
        match path.split_once('/') {
            None => self.steps.get(path::name(path)),
            Some((outer, inner)) => self.steps.get(path::name(outer))?.called()?.find(inner),
        }
    }

    /// The paths of the steps whose results a step is shown: those of its callers, and then its own.
    pub fn inputs(&self, path: &str) -> Vec<String> {
        let own = self.find(path).into_iter().flat_map(|step| &step.inputs).map(|input| path::sibling(path, input));
        path::parent(path).into_iter().flat_map(|parent| self.inputs(parent)).chain(own).collect()
    }

    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.all_steps().into_iter().flat_map(Step::actions)
    }

    pub fn has(&self, wanted: impl Fn(&Kind) -> bool) -> bool {
        self.all_steps().iter().any(|step| wanted(&step.kind))
    }

    pub fn has_effect(&self, wanted: Effect) -> bool {
        self.has(|kind| matches!(kind, Kind::Effect(effect) if *effect == wanted))
    }

    /// Whether some step runs the check of this name.
    pub fn runs_check(&self, name: &str) -> bool {
        let selects = |action: &Action| match action {
            Action::Checks(Selection::All | Selection::Focused) => true,
            Action::Checks(Selection::Named(names)) => names.iter().any(|own| own == name),
            Action::Checks(Selection::Deferred) | Action::Role(_) => false,
        };
        self.takes_evidence() || self.actions().any(selects)
    }

    pub fn takes_evidence(&self) -> bool {
        self.has(|kind| matches!(kind, Kind::Evidence(_)))
    }

    /// The endings that some edge leads to.
    pub(super) fn outcomes(&self) -> Vec<&str> {
        let ends = self.steps.values().flat_map(|step| step.edges.values()).filter_map(|edge| match &edge.target {
            Target::End(name) => Some(name.as_str()),
            Target::Step(_) => None,
        });
        ends.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    pub fn roles(&self) -> impl Iterator<Item = &str> {
        self.actions().filter_map(|action| match action {
            Action::Role(role) => Some(role.as_str()),
            Action::Checks(_) => None,
        })
    }

    pub fn has_gate(&self, wanted: Gate) -> bool {
        self.has(|kind| matches!(kind, Kind::Gate(gate) if *gate == wanted))
    }
}

impl Step {
    pub fn actions(&self) -> &[Action] {
        match &self.kind {
            Kind::Work(actions) => actions,
            _ => &[],
        }
    }

    pub fn called(&self) -> Option<&Flow> {
        match &self.kind {
            Kind::Call(flow) | Kind::Each(flow) => Some(flow),
            _ => None,
        }
    }

    pub fn with_called(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.called().into_iter().flat_map(Flow::all_steps)).collect()
    }

    /// Whether the time budget bounds it.
    pub fn is_timed(&self) -> bool {
        self.edges.contains_key("timeout")
    }

    pub fn may_reject(&self) -> bool {
        self.edges.contains_key("reject")
    }

    /// Whether only a person can bring this outcome about.
    pub(super) fn needs_person(&self, outcome: &str) -> bool {
        matches!(self.kind, Kind::Ask { .. }) || outcome == "answered"
    }
}
