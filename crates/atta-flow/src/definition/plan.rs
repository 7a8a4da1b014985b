//! What a decision reads besides the run: its release, the live limits and the time.

use std::collections::BTreeMap;

use atta_wire::{Approval, Limits};

use super::flow::{Flow, Step};
use super::publishing::Publishing;
use crate::model::{LaneName, Micros, StepPath};

/// What the engine needs of a release, for one flow.
#[derive(Debug, Clone)]
pub struct RunPlan {
    pub flow: Flow,
    /// The roles that the flow uses, by name.
    pub roles: BTreeMap<String, RoleSetup>,
    /// The names of all the release's roles, including those that the flow does not use.
    pub known_roles: Vec<String>,
    /// The pool for each role's steps. The entry for the empty name covers all other roles, and the checks.
    pub pools: BTreeMap<String, String>,
    /// Set-up or checks have to run on the base.
    pub has_checks: bool,
    pub checks: Vec<PlannedCheck>,
    pub publishing: Publishing,
}

impl RunPlan {
    /// Returns true if the run changes the code. Only such a run claims its ticket.
    pub fn changes_code(&self) -> bool {
        self.roles.values().any(|role| role.writes)
    }

    pub(crate) fn is_reviewer(&self, role: &str) -> bool {
        self.roles.get(role).is_some_and(|setup| setup.reviews)
    }
}

#[derive(Debug, Clone)]
pub struct RoleSetup {
    /// The role's agent comes first, and then its fallback.
    pub agents: Vec<AgentChoice>,
    pub reviews: bool,
    pub judges_criteria: bool,
    pub writes: bool,
    /// This many sessions of the role try a step side by side.
    pub candidates: u32,
    /// The role writes only tests.
    pub tests: bool,
}

#[derive(Debug, Clone)]
pub struct AgentChoice {
    pub agent: String,
    /// The agent's cost counts against the limits in dollars.
    pub metered: bool,
}

impl AgentChoice {
    pub(crate) fn lane(&self) -> LaneName {
        LaneName::for_agent(&self.agent)
    }
}

/// A check of the release.
#[derive(Debug, Clone)]
pub struct PlannedCheck {
    pub name: String,
    /// The focused command, if there is one, is on a second line.
    pub command: String,
    /// Some step of the flow runs the check.
    pub in_flow: bool,
    /// The check runs only when certain files have changed.
    pub selective: bool,
}

impl PlannedCheck {
    pub(crate) fn is_covered_by(&self, approval: &Approval) -> bool {
        approval.check == self.name && approval.command == self.command
    }
}

pub struct Context<'a> {
    pub plan: &'a RunPlan,
    pub limits: Limits,
    /// The repository's other runs have spent this much today.
    pub others_usd: f64,
    /// The colony's other repositories have spent this much today.
    pub other_repos_usd: f64,
    /// The repository's other runs have had this many agent sessions without a price today.
    pub others_unpriced: u32,
    /// People have accepted these checks as unproven in this repository.
    pub approvals: &'a [Approval],
    pub now: Micros,
}

/// The step that a feature is asked to carry out.
pub(crate) struct StepContext<'a> {
    pub plan: &'a RunPlan,
    pub now: Micros,
    pub path: &'a StepPath,
    pub step: &'a Step,
}

impl StepContext<'_> {
    pub fn inputs(&self) -> Vec<StepPath> {
        self.plan.flow.inputs(self.path)
    }
}
