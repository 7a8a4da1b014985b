//! A flow: a graph of steps that has been checked for mistakes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use atta_wire::Limits;

use super::effect::Effect;
use super::gate::Gate;
use super::step::{Action, Builtin, Decider, Selection};
use crate::model::{HaltReason, StepOutcome, StepPath};

/// The endings of a flow that a run starts with.
pub(super) const ENDINGS: [&str; 3] = ["done", "failed", "cancelled"];

#[derive(Debug, Clone)]
pub struct Flow {
    pub start: String,
    /// The run continues at this step when a person has changed the work.
    pub reenter: Option<String>,
    pub steps: BTreeMap<String, Step>,
    /// A flow that names its own endings can only be called by another flow.
    pub endings: Option<Vec<String>>,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub kind: Kind,
    pub inputs: Vec<String>,
    /// These reviewers do not take part in a small task.
    pub skip_if_small: Vec<String>,
    /// The key is the outcome.
    pub edges: BTreeMap<String, Edge>,
    pub(super) line: u32,
}

/// The engine carries out the first three kinds itself, and passes the last one to the features.
#[derive(Debug, Clone)]
pub enum Kind {
    /// Each action gets a worker, and they run in parallel.
    Work(Vec<Action>),
    Call(Arc<Flow>),
    /// The flow runs once for each work item, in order.
    Each(Arc<Flow>),
    Builtin(Builtin),
}

#[derive(Debug, Clone)]
pub struct Edge {
    pub target: Target,
    pub max: Option<Bound>,
    /// The run goes to this step when `max` is reached. Without one, it stops.
    pub exhausted: Option<String>,
    /// An ending halts the run with this reason.
    pub reason: Option<HaltReason>,
    pub(super) line: u32,
}

#[derive(Debug, Clone)]
pub enum Target {
    Step(String),
    End(String),
}

/// How many rounds an edge allows.
#[derive(Debug, Clone, Copy)]
pub enum Bound {
    Rounds(u32),
    ReviewRounds,
    CiRounds,
}

impl Bound {
    pub(crate) fn rounds(self, limits: &Limits) -> u32 {
        match self {
            Self::Rounds(rounds) => rounds,
            Self::ReviewRounds => limits.review_rounds,
            Self::CiRounds => limits.ci_rounds,
        }
    }

    pub(crate) fn halt_reason(self) -> HaltReason {
        match self {
            Self::Rounds(_) => HaltReason::MaxRounds,
            Self::ReviewRounds => HaltReason::ReviewRounds,
            Self::CiRounds => HaltReason::CiRounds,
        }
    }
}

impl Flow {
    /// Returns the flow's own steps and those of the flows that it calls.
    pub(crate) fn all_steps(&self) -> Vec<&Step> {
        self.steps.values().flat_map(Step::with_called).collect()
    }

    pub fn find(&self, path: &StepPath) -> Option<&Step> {
        let mut names = path.names();
        let outermost = self.steps.get(names.next()?)?;
        names.try_fold(outermost, |step, name| step.called()?.steps.get(name))
    }

    /// Returns the built-in step at `path`, if the flow has one there.
    pub fn builtin_at(&self, path: &StepPath) -> Option<&Builtin> {
        self.find(path)?.builtin()
    }

    /// Returns the steps whose results a step is shown: its callers' inputs first, and then its own.
    pub(crate) fn inputs(&self, path: &StepPath) -> Vec<StepPath> {
        let own = self.find(path).into_iter().flat_map(|step| &step.inputs).map(|input| path.sibling(input));
        path.parent().into_iter().flat_map(|parent| self.inputs(&parent)).chain(own).collect()
    }

    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.all_steps().into_iter().flat_map(Step::actions)
    }

    pub fn roles(&self) -> impl Iterator<Item = &str> {
        self.actions().filter_map(Action::role)
    }

    fn builtins(&self) -> impl Iterator<Item = &Builtin> {
        self.all_steps().into_iter().filter_map(Step::builtin)
    }

    pub fn has_effect(&self, effect: Effect) -> bool {
        self.builtins().any(|builtin| *builtin == Builtin::Effect(effect))
    }

    pub fn has_gate(&self, gate: Gate) -> bool {
        self.builtins().any(|builtin| *builtin == Builtin::Gate(gate))
    }

    pub fn takes_evidence(&self) -> bool {
        self.builtins().any(|builtin| matches!(builtin, Builtin::Evidence(_)))
    }

    /// Only the run's own flow can have an `each` step.
    pub(crate) fn has_work_items(&self) -> bool {
        self.steps.values().any(Step::is_each)
    }

    pub fn has_check_step(&self) -> bool {
        self.actions().any(|action| action.role().is_none())
    }

    /// Returns true if a step runs in full the checks that have run only for some files.
    pub(crate) fn defers_checks(&self) -> bool {
        self.actions().any(|action| *action == Action::Checks(Selection::Deferred))
    }

    pub fn runs_check(&self, name: &str) -> bool {
        let selects = |action: &Action| match action {
            Action::Checks(Selection::All | Selection::Focused) => true,
            Action::Checks(Selection::Named(names)) => names.iter().any(|own| own == name),
            Action::Checks(Selection::Deferred) | Action::Role(_) => false,
        };
        self.takes_evidence() || self.actions().any(selects)
    }

    /// Returns the endings that some edge leads to.
    pub(super) fn outcomes(&self) -> Vec<StepOutcome> {
        let ends = self.steps.values().flat_map(|step| step.edges.values()).filter_map(|edge| match &edge.target {
            Target::End(name) => Some(name.as_str()),
            Target::Step(_) => None,
        });
        ends.collect::<BTreeSet<_>>().into_iter().map(StepOutcome::named).collect()
    }
}

impl Step {
    pub fn actions(&self) -> &[Action] {
        match &self.kind {
            Kind::Work(actions) => actions,
            Kind::Call(_) | Kind::Each(_) | Kind::Builtin(_) => &[],
        }
    }

    pub(crate) fn builtin(&self) -> Option<&Builtin> {
        match &self.kind {
            Kind::Builtin(builtin) => Some(builtin),
            Kind::Work(_) | Kind::Call(_) | Kind::Each(_) => None,
        }
    }

    pub(super) fn called(&self) -> Option<&Flow> {
        match &self.kind {
            Kind::Call(flow) | Kind::Each(flow) => Some(flow),
            Kind::Work(_) | Kind::Builtin(_) => None,
        }
    }

    pub(crate) fn is_each(&self) -> bool {
        matches!(self.kind, Kind::Each(_))
    }

    /// Returns this step and all steps of the flow that it calls.
    pub(crate) fn with_called(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.called().into_iter().flat_map(Flow::all_steps)).collect()
    }

    pub(crate) fn has_outcome(&self, outcome: &StepOutcome) -> bool {
        self.edges.contains_key(outcome.as_str())
    }

    /// Returns true if the run's time budget applies to the step.
    pub(crate) fn is_timed(&self) -> bool {
        self.has_outcome(&StepOutcome::Timeout)
    }

    /// Says who carries the step out, for a drawing of the flow.
    pub fn performer(&self) -> String {
        match &self.kind {
            Kind::Work(actions) => {
                actions.iter().map(|action| action.role().unwrap_or("checks")).collect::<Vec<_>>().join(", ")
            }
            Kind::Call(_) | Kind::Each(_) => "flow".to_owned(),
            Kind::Builtin(builtin) => match builtin.decider() {
                Decider::Rule => "gate".to_owned(),
                Decider::Person => "a person".to_owned(),
                Decider::Atta => "atta".to_owned(),
            },
        }
    }

    /// Returns true if only a person can cause this outcome.
    pub(super) fn needs_person(&self, outcome: &StepOutcome) -> bool {
        *outcome == StepOutcome::Answered || self.builtin().is_some_and(|builtin| builtin.decider() == Decider::Person)
    }
}
