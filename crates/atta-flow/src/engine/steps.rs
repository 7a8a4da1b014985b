//! Starts a round of a step, and gets the results that it lacks.

use atta_text::english;
use atta_wire::event::Kind as Event;
use atta_wire::{Behind, Entered, Judged, Part, Reply};

use super::budget;
use super::decision::Decision;
use super::retry::Retry;
use crate::definition::{Action, AgentChoice, Builtin, Decider, Kind, Selection, Step, StepContext};
use crate::features;
use crate::model::{Change, Halt, Job, LaneName, Progress, Ruling, StepOutcome, StepPath};
use crate::run::{PartRef, Round, RoundPart};

impl<'a> Decision<'a> {
    pub(super) fn enter(&mut self, path: &StepPath) {
        let Some(step) = self.step_at(path) else { return };
        let inner = match &step.kind {
            Kind::Call(called) => Some(path.child(&called.start)),
            Kind::Each(called) => {
                self.run.items.next_unfinished().map(|item| path.for_item(&item).child(&called.start))
            }
            Kind::Work(_) | Kind::Builtin(_) => None,
        };
        if let Some(inner) = inner {
            return self.go_to(inner);
        }
        self.make(features::before_round(self.run, self.context.plan, step));
        let parts: Vec<Part> = match step.actions() {
            [] => vec![self.new_part(path, step, None)],
            actions => actions.iter().map(|action| self.new_part(path, step, action.role())).collect(),
        };
        let parts = features::with_candidates(self.run, self.context.plan, path, parts);
        // A round that cannot be paid for does not begin.
        let first_agent = parts.iter().filter(|part| !part.skipped).find_map(|part| self.agents_of(&part.role).first());
        match first_agent.and_then(|agent| budget::limit_reached(self.run, self.context, agent)) {
            Some(halt) => self.halt(halt),
            None => self.emit(Event::Entered(Entered { path: path.to_string(), parts })),
        }
    }

    fn new_part(&self, path: &StepPath, step: &Step, role: Option<&str>) -> Part {
        let rounds = self.run.history.rounds.iter().filter(|round| !round.is_contest());
        let Some((role, setup)) = role.and_then(|role| self.context.plan.roles.get_key_value(role)) else {
            return Part { round: rounds.filter(|round| round.path == *path).count() as u32 + 1, ..Part::default() };
        };
        let earlier = rounds.filter(|round| round.parts.iter().any(|part| part.role == *role && !part.skipped));
        Part {
            role: role.clone(),
            round: earlier.count() as u32 + 1,
            reviews: setup.reviews,
            writes: setup.writes,
            tests: setup.tests,
            skipped: features::skips(self.run, self.context.plan, step, role),
            ..Part::default()
        }
    }

    /// Returns the role's agent and its fallback. A part without a role has none.
    fn agents_of(&self, role: &str) -> &'a [AgentChoice] {
        self.context.plan.roles.get(role).map_or(&[], |setup| &setup.agents)
    }

    /// Returns the path and the step of the round that the run is in.
    pub(super) fn current_step(&mut self) -> Option<(StepPath, &'a Step)> {
        let path = self.run.current_round()?.path.clone();
        let step = self.step_at(&path)?;
        Some((path, step))
    }

    /// No attempt is open.
    pub(super) fn continue_round(&mut self) {
        let Some((path, step)) = self.current_step() else { return };
        match &step.kind {
            // To pick a candidate now would drop the commits that have come meanwhile.
            Kind::Work(_) if self.is_in_contest() && self.run.contest.is_outdated(&self.run.work) => self.go_to(path),
            Kind::Work(_) => match self.outcome_without_work(step) {
                Some(judged) => self.end_round(judged),
                None => self.order_missing_members(),
            },
            Kind::Builtin(builtin) => self.run_builtin(builtin, &path, step, None),
            Kind::Each(_) => self.end_round(StepOutcome::Done.with(english!("step.items_done"))),
            Kind::Call(_) => self.go_to(path),
        }
    }

    /// Returns the outcome of a step whose workers would have nothing to do, or no time to do it.
    fn outcome_without_work(&self, step: &Step) -> Option<Judged> {
        if self.run.current_round()?.parts.first()?.result.is_some() {
            None
        } else if step.is_timed() && budget::millis_left(self.run, self.context) == 0 {
            Some(StepOutcome::Timeout.with(english!("step.time_spent")))
        } else if step.actions() == [Action::Checks(Selection::Deferred)] && self.run.deferred_checks().is_empty() {
            Some(StepOutcome::Pass.with(english!("step.nothing_deferred")))
        } else {
            None
        }
    }

    /// Gives a person's reply to the step that asked for it.
    pub(super) fn reply_to_step(&mut self, reply: &Reply) {
        let Some((path, step)) = self.current_step() else { return };
        if let Some(builtin) = step.builtin().filter(|builtin| builtin.decider() != Decider::Atta) {
            self.run_builtin(builtin, &path, step, Some(reply));
        }
    }

    fn run_builtin(&mut self, builtin: &Builtin, path: &StepPath, step: &Step, reply: Option<&Reply>) {
        let context = StepContext { plan: self.context.plan, now: self.context.now, path, step };
        let Ruling { changes, progress } = features::run_step(self.run, builtin, &context, reply);
        self.make(changes);
        match progress {
            Progress::Outcome(judged) => self.end_round(judged),
            Progress::Queue(writes) => self.make(writes.into_iter().map(Change::Queue)),
            Progress::Ask(halt) => self.halt(halt),
            Progress::Sleep(sleep) => self.emit(Event::Slept(sleep.into())),
            Progress::Adopt => self.emit(Event::FellBehind(Behind {})),
            Progress::Delegate(job) => {
                match self.run.current_round().and_then(|round| round.parts.first()).and_then(RoundPart::verdict) {
                    Some(outcome) => self.leave(&outcome),
                    None => self.request(job),
                }
            }
        }
    }

    /// Orders one member of the current step that has neither a result nor an open attempt. Once all members have a
    /// result, the round ends.
    pub(super) fn order_missing_members(&mut self) {
        let Some((_, step)) = self.current_step().filter(|(_, step)| !step.actions().is_empty()) else { return };
        let (mut sleep, mut dropped, members) = (None, None, self.missing_members());
        for (part, agents) in members {
            let (job, lanes) = match agents {
                [] => (Job::Checks, vec![LaneName::Checks]),
                agents => (Job::Role, agents.iter().map(AgentChoice::lane).collect()),
            };
            let halt = match self.choose_lane(job, part, &lanes) {
                (_, Retry::GiveUp(halt)) => halt,
                (_, Retry::Wait(wait)) => {
                    sleep = Some(wait);
                    continue;
                }
                (chosen, Retry::Now) => {
                    match agents.get(chosen).and_then(|agent| budget::limit_reached(self.run, self.context, agent)) {
                        Some(halt) => halt,
                        None => return self.order(job, Some(part), &lanes[chosen]),
                    }
                }
            };
            // A contest goes on without a member that fails, or that a limit does not allow.
            if !self.is_in_contest() {
                return self.halt(halt);
            }
            dropped.get_or_insert(halt);
        }
        if self.run.open_attempts().next().is_none() {
            match sleep {
                Some(sleep) => self.emit(Event::Slept(sleep.into())),
                None if self.is_in_contest() => self.end_contest_round(dropped),
                None => self.end_round_of_workers(step),
            }
        }
    }

    fn is_in_contest(&self) -> bool {
        self.run.current_round().is_some_and(Round::is_contest)
    }

    /// `dropped` says why the first member without a result has none.
    fn end_contest_round(&mut self, dropped: Option<Halt>) {
        let round = self.run.current_round();
        match round.and_then(|round| features::after_contest_round(self.run, self.context.plan, round)) {
            Some(changes) => self.make(changes),
            None => dropped.into_iter().for_each(|halt| self.halt(halt)),
        }
    }

    fn missing_members(&self) -> Vec<(PartRef, &'a [AgentChoice])> {
        let parts = self.run.current_round().into_iter().flat_map(|round| &round.parts).enumerate();
        let missing = parts.filter(|(_, part)| part.result.is_none());
        missing
            .filter_map(|(index, part)| Some((self.run.history.current_part(index)?, self.agents_of(&part.role))))
            .filter(|(part, _)| !self.run.open_attempts().any(|attempt| attempt.part == Some(*part)))
            .collect()
    }
}
