//! A flow: a graph of steps that has been checked for mistakes.

mod file;
mod graph;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use atta_wire::{Limits, State};

pub use crate::gate::Gate;
pub use file::Known;

#[derive(Debug, Clone)]
pub struct Flow {
    pub start: String,
    /// Where the run goes on when a person has changed the work.
    pub reenter: Option<String>,
    pub steps: BTreeMap<String, Step>,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub kind: Kind,
    pub inputs: Vec<String>,
    pub edges: BTreeMap<String, Edge>,
    line: u32,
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
}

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
    line: u32,
}

#[derive(Debug, Clone)]
pub enum Target {
    Step(String),
    End(State),
}

#[derive(Debug, Clone, Copy)]
pub enum Bound {
    Rounds(u32),
    ReviewRounds,
}

impl Bound {
    pub fn rounds(self, limits: &Limits) -> u32 {
        match self {
            Self::Rounds(rounds) => rounds,
            Self::ReviewRounds => limits.review_rounds,
        }
    }

    /// Why a run stopped at this bound.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Rounds(_) => "max_rounds",
            Self::ReviewRounds => "review_rounds",
        }
    }
}

impl Flow {
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.steps.values().flat_map(Step::actions)
    }

    pub fn roles(&self) -> impl Iterator<Item = &str> {
        self.actions().filter_map(|action| match action {
            Action::Role(role) => Some(role.as_str()),
            Action::Checks(_) => None,
        })
    }

    pub fn has_gate(&self, wanted: Gate) -> bool {
        self.steps.values().any(|step| matches!(step.kind, Kind::Gate(gate) if gate == wanted))
    }
}

impl Step {
    pub fn actions(&self) -> &[Action] {
        match &self.kind {
            Kind::Work(actions) => actions,
            Kind::Gate(_) | Kind::Ask { .. } => &[],
        }
    }

    pub fn may_reject(&self) -> bool {
        self.edges.contains_key("reject")
    }

    /// Whether only a person can bring this outcome about.
    fn needs_person(&self, outcome: &str) -> bool {
        matches!(self.kind, Kind::Ask { .. }) || outcome == "answered"
    }
}
