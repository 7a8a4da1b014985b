//! Moves a run on until it needs a worker or a person. What is owed follows from its state alone.

use atta_wire::event::Kind as Event;
use atta_wire::{Entered, Halt, Job, Ordered, Part, State};

use super::{AGENT_LANE_PREFIX, CHECKS_LANE, Decision, EFFECTS_LANE};
use crate::flow::{Action, Kind};
use crate::run::Position;

impl Decision<'_> {
    pub(super) fn advance(&mut self) {
        let mut seen = 0;
        while self.run.halt.is_none() && self.record.events.len() > seen {
            seen = self.record.events.len();
            self.take_next_move();
        }
    }

    fn take_next_move(&mut self) {
        let busy = self.run.open_attempts().next().map(|attempt| attempt.turn.is_some());
        let in_step = self.run.position == Position::Inside;
        match (self.run.halting.clone(), busy) {
            (None, Some(true)) if in_step => self.work(),
            (_, Some(_)) => {}
            // An adoption that is still owed has failed, and a publish could only fail the same way.
            (Some(_), None) if self.run.unpublished() && !self.run.stretch.owes_adoption => {
                self.order(Job::Publish, 0, EFFECTS_LANE)
            }
            (Some(halt), None) => self.emit(Event::Halted(halt)),
            (None, None) if self.run.stretch.owes_adoption => self.order(Job::Adopt, 0, EFFECTS_LANE),
            (None, None) if self.run.baseline.is_none() && self.context.playbook.has_checks => {
                self.order(Job::Baseline, 0, CHECKS_LANE)
            }
            (None, None) => match self.run.position.clone() {
                Position::Before(step) => self.enter(&step),
                Position::Inside => self.work(),
                Position::End(end) => self.halt(end),
            },
        }
    }

    fn order(&mut self, job: Job, part: usize, lane: &str) {
        let attempt = self.run.attempts.len() as u32 + 1;
        self.emit(Event::Ordered(Ordered { attempt, job: job.into(), part: part as u32, lane: lane.to_owned() }));
    }

    fn enter(&mut self, path: &str) {
        let step = &self.flow().steps[path];
        let first_role = step.actions().iter().find_map(|action| match action {
            Action::Role(role) => Some(role),
            Action::Checks(_) => None,
        });
        // A round that cannot be paid for does not begin.
        if let Some(halt) = first_role.and_then(|role| self.limit_reached(role)) {
            return self.halt(halt);
        }
        let visits = &self.run.visits;
        let unplayed =
            || Part { round: visits.iter().filter(|visit| visit.path == path).count() as u32 + 1, ..Part::default() };
        let part = |action: &Action| match action {
            Action::Checks(_) => unplayed(),
            Action::Role(role) => {
                let casting = &self.context.playbook.cast[role];
                let earlier =
                    visits.iter().filter(|visit| visit.turns.iter().any(|turn| turn.part.role == *role)).count();
                Part { role: role.clone(), round: earlier as u32 + 1, reviews: casting.reviews, writes: casting.writes }
            }
        };
        let parts = match &step.kind {
            Kind::Work(actions) => actions.iter().map(part).collect(),
            Kind::Gate(_) | Kind::Ask { .. } => vec![unplayed()],
        };
        self.emit(Event::Entered(Entered { path: path.to_owned(), parts }));
    }

    /// Orders what the current step still lacks, or concludes it.
    fn work(&mut self) {
        let index = self.run.visits.len() - 1;
        let visit = &self.run.visits[index];
        if !matches!(self.flow().steps[&visit.path].kind, Kind::Work(_)) {
            return self.judge(None);
        }
        let ordered = |turn: usize| self.run.open_attempts().any(|attempt| attempt.turn == Some((index, turn)));
        let Some((turn, lacking)) =
            visit.turns.iter().enumerate().find(|(turn, state)| state.product.is_none() && !ordered(*turn))
        else {
            if self.run.open_attempts().next().is_none() {
                self.conclude();
            }
            return;
        };
        match lacking.part.role.clone().as_str() {
            "" => self.order(Job::Checks, turn, CHECKS_LANE),
            role => match self.limit_reached(role) {
                Some(halt) => self.halt(halt),
                None => self.order(
                    Job::Role,
                    turn,
                    &format!("{AGENT_LANE_PREFIX}{}", self.context.playbook.cast[role].agent),
                ),
            },
        }
    }

    fn limit_reached(&self, role: &str) -> Option<Halt> {
        let sessions = self.run.attempts.iter().filter(|attempt| attempt.job == Job::Role).count();
        let limit = self.context.limits.run_steps;
        if sessions >= limit as usize {
            return Some(Halt::new(
                State::Stopped,
                "run_steps",
                format!("the run has used its {limit} agent sessions"),
            ));
        }
        self.out_of_money().filter(|_| self.context.playbook.cast[role].metered)
    }

    pub(super) fn out_of_money(&self) -> Option<Halt> {
        // Sums of cents are not exact, and no request costs less than this.
        const DUST: f64 = 1e-9;
        let limits = &self.context.limits;
        if self.context.run_usd_left(self.run) < DUST {
            let message = format!(
                "the run has spent ${:.2} of its ${:.2}",
                self.run.spent_usd(),
                limits.run_usd + self.run.added_usd
            );
            Some(Halt::new(State::Stopped, "run_usd", message))
        } else if self.context.day_usd_left(self.run) < DUST {
            let message = format!("the repository's runs have spent their ${:.2} for today (UTC)", limits.day_usd);
            Some(Halt::new(State::Stopped, "day_usd", message))
        } else {
            None
        }
    }
}
