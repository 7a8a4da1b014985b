//! Decides what an input leads to. An input may come twice, late or out of order.

mod advance;
mod budget;
mod commands;
mod edges;
mod follow;
mod investigation;
mod orders;
mod reports;
mod retry;
mod revise;
mod ticket;
mod timers;
mod uncommitted;
mod unproven;
mod upkeep;

use std::collections::BTreeMap;

use atta_wire::event::Kind as Event;
use atta_wire::{Approval, Halt, Input, Limits, Moved, Problem, Record, Redirected, input};

pub use self::orders::order;
pub use self::timers::stable_release;
pub(crate) use self::uncommitted::UNCOMMITTED;
pub use self::unproven::UNPROVEN;
use crate::definition::{Flow, Step};
use crate::features::checks::PlannedCheck;
use crate::features::pull_request::Outlet;
use crate::run::Run;

pub(crate) const TICKET_CHANGED: &str = "ticket_changed";
pub const CHECKS_LANE: &str = "checks";
pub const EFFECTS_LANE: &str = "effects";
pub const AGENT_LANE_PREFIX: &str = "agent-";

pub use budget::within_the_day;

/// Who sent an input, as told by the subject that it came on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sender {
    Operator,
    Engine,
    Agents,
    Edge,
    Field,
}

/// What the engine needs of a release.
#[derive(Debug, Clone)]
pub struct RunPlan {
    pub flow: Flow,
    pub cast: BTreeMap<String, RoleSetup>,
    /// All of the release's, also those that the flow does not use.
    pub roles: Vec<String>,
    /// By role, where its steps run. That of no role is for all other agents and checks.
    pub pools: BTreeMap<String, String>,
    /// Set-up or checks have to run on the base.
    pub has_checks: bool,
    pub checks: Vec<PlannedCheck>,
    pub outlet: Outlet,
}

#[derive(Debug, Clone)]
pub struct RoleSetup {
    /// The role's agent, and then its fallback.
    pub players: Vec<AgentChoice>,
    pub reviews: bool,
    pub writes: bool,
    /// Tests, and nothing else.
    pub tests: bool,
}

#[derive(Debug, Clone)]
pub struct AgentChoice {
    pub agent: String,
    /// Whether its dollars count against limits.
    pub metered: bool,
}

impl AgentChoice {
    pub fn lane(&self) -> String {
        format!("{AGENT_LANE_PREFIX}{}", self.agent)
    }
}

pub struct Context<'a> {
    pub playbook: &'a RunPlan,
    pub limits: Limits,
    /// What the repository's other runs have spent today, and how many sessions of theirs had no price.
    pub others_usd: f64,
    pub others_unpriced: u32,
    /// The checks that people have accepted as unproven in this repository.
    pub approvals: &'a [Approval],
    pub now: i64,
}

/// Applies the decision to `run` and returns its record, or `None` when there is nothing to do.
/// A refusal leaves `run` as it was. If the record cannot be stored, `run` must be thrown away.
pub fn decide(run: &mut Run, sender: Sender, input: &Input, context: &Context) -> Result<Option<Record>, Problem> {
    let mut decision = Decision { run, context, record: Record { at: context.now, ..Record::default() } };
    match (&input.kind, sender) {
        (Some(input::Kind::Command(command)), Sender::Operator | Sender::Edge) => decision.command(command)?,
        (Some(input::Kind::Command(command)), Sender::Field) if observes(command) => decision.command(command)?,
        (Some(input::Kind::Report(report)), Sender::Agents | Sender::Edge) => decision.report(report, sender),
        (Some(input::Kind::Sighting(sighting)), Sender::Edge) if decision.run.exists() => decision.sighted(sighting),
        (Some(input::Kind::Sweep(sweep)), Sender::Engine) if decision.run.exists() => decision.sweep(sweep),
        _ => return Err(Problem::new("this input is not accepted from its sender", "")),
    }
    if decision.record.events.is_empty() {
        return Ok(None);
    }
    decision.advance();
    Ok(Some(decision.record))
}

struct Decision<'a> {
    run: &'a mut Run,
    context: &'a Context<'a>,
    record: Record,
}

impl<'a> Decision<'a> {
    fn flow(&self) -> &'a Flow {
        &self.context.playbook.flow
    }

    /// For a path that came from this flow.
    fn step_at(&self, path: &str) -> &'a Step {
        self.flow().find(path).unwrap_or_else(|| panic!("the flow has no step {path}"))
    }

    fn note(&mut self, text: String) {
        if !self.run.notes.contains(&text) {
            self.emit(Event::Noted(atta_wire::Noted { text }));
        }
    }

    fn emit(&mut self, event: Event) {
        if self.record.events.is_empty() {
            self.run.begin_record(self.record.at, &self.record.command);
        }
        self.run.evolve(&event);
        self.record.format = self.record.format.max(event.format());
        self.record.events.push(atta_wire::Event { kind: Some(event) });
    }

    /// The first cause is the one that is reported.
    fn halt(&mut self, halt: Halt) {
        if self.run.halting.is_none() {
            let at_role =
                self.run.step().and_then(|path| self.flow().find(path)).is_some_and(|step| !step.actions().is_empty());
            if let Some(draft) = crate::features::investigation::interim(self.run).filter(|_| at_role) {
                self.emit(Event::Drafted(draft));
            }
            self.emit(Event::Halting(halt));
        }
    }

    fn redirect(&mut self, step: &str) {
        self.emit(Event::Redirected(Redirected { step: step.to_owned() }));
    }

    fn move_to(&mut self, pool: &str) {
        if !pool.is_empty() && pool != self.run.pool {
            self.emit(Event::Moved(Moved { pool: pool.to_owned() }));
        }
    }
}

/// All that the field group may ask for is an observer's pass.
fn observes(command: &atta_wire::Command) -> bool {
    matches!(&command.action, Some(atta_wire::command::Action::Start(started)) if started.flow.starts_with(&crate::definition::observer::flow_name("")))
}
