//! Moves a run on until it needs a worker or a person. What is owed follows from its state alone.

use atta_wire::event::Kind as Event;
use atta_wire::{Entered, Halt, Job, Judged, Ordered, Part, State};

use super::retry::Prospect;
use super::{AgentChoice, CHECKS_LANE, Decision};
use crate::definition::{Action, Kind, Selection};
use crate::features::pull_request::outbox;
use crate::run::Position;

impl Decision<'_> {
    pub(super) fn advance(&mut self) {
        let mut seen = 0;
        while self.record.events.len() > seen {
            seen = self.record.events.len();
            self.attend();
            if self.run.halt.is_none() && self.run.sleep.is_none() {
                self.take_next_move();
            }
        }
    }

    fn take_next_move(&mut self) {
        let busy = self.run.open_attempts().next().map(|attempt| matches!(attempt.job, Job::Role | Job::Checks));
        let in_step = self.run.position == Position::Inside;
        match (self.run.halting.clone(), busy) {
            (None, Some(true)) if in_step => self.work(),
            (_, Some(_)) => {}
            (Some(halt), None) => self.wind_up(halt),
            (None, None) if self.run.outside.edited.is_some() => self.ask_about_edit(),
            (None, None) if self.run.stretch.owes_adoption => self.chore(Job::Adopt),
            (None, None) if self.run.baseline.is_none() && (self.context.playbook.has_checks || self.run.trial) => {
                self.chore(Job::Baseline)
            }
            (None, None) if self.run.trial => self.halt(Halt::new(State::Done, "completed", "")),
            (None, None) if self.owes_uncommitted_question() => self.halt(self.uncommitted_question()),
            (None, None) if !outbox::owed(self.run, self.context.playbook).is_empty() => self.chore(Job::Publish),
            (None, None) => match self.run.position.clone() {
                Position::Before(_) | Position::End(_) if self.wait_for_proof() => {}
                Position::Before(step) => self.enter(&step),
                Position::Inside => self.work(),
                Position::End(end) => self.halt(end),
            },
        }
    }

    pub(super) fn order(&mut self, job: Job, part: usize, lane: &str) {
        let attempt = self.run.attempts.len() as u32 + 1;
        let role = self.run.visits.last().filter(|_| job == Job::Role).map_or("", |visit| &visit.turns[part].part.role);
        let pools = &self.context.playbook.pools;
        let pool =
            pools.get(role).or(pools.get("")).filter(|_| lane != super::EFFECTS_LANE).cloned().unwrap_or_default();
        self.emit(Event::Ordered(Ordered { attempt, job: job.into(), part: part as u32, lane: lane.to_owned(), pool }));
    }

    fn enter(&mut self, path: &str) {
        let step = self.step_at(path);
        let inner = match &step.kind {
            Kind::Call(called) => Some(format!("{path}/{}", called.start)),
            Kind::Each(called) => self.next_item(path, called),
            _ => None,
        };
        if let Some(inner) = inner {
            return self.redirect(&inner);
        }
        self.choose_reviewers(step);
        let first_role = step.actions().iter().find_map(|action| match action {
            Action::Role(role) if !self.skips(role) => Some(role),
            _ => None,
        });
        // A round that cannot be paid for does not begin.
        if let Some(halt) = first_role.and_then(|role| self.limit_reached(&self.context.playbook.cast[role].players[0]))
        {
            return self.halt(halt);
        }
        let visits = &self.run.visits;
        let unplayed =
            || Part { round: visits.iter().filter(|visit| visit.path == path).count() as u32 + 1, ..Part::default() };
        let part = |action: &Action| match action {
            Action::Checks(_) => unplayed(),
            Action::Role(role) => {
                let casting = &self.context.playbook.cast[role];
                let earlier = visits
                    .iter()
                    .filter(|visit| visit.turns.iter().any(|turn| turn.part.role == *role && !turn.part.skipped))
                    .count();
                Part {
                    role: role.clone(),
                    round: earlier as u32 + 1,
                    reviews: casting.reviews,
                    writes: casting.writes,
                    tests: casting.tests,
                    skipped: self.skips(role),
                }
            }
        };
        let parts = match &step.kind {
            Kind::Work(actions) => actions.iter().map(part).collect(),
            _ => vec![unplayed()],
        };
        self.emit(Event::Entered(Entered { path: path.to_owned(), parts }));
    }

    /// Orders what the current step still lacks, or concludes it.
    fn work(&mut self) {
        let index = self.run.visits.len() - 1;
        let visit = &self.run.visits[index];
        match &self.step_at(&visit.path).kind {
            Kind::Work(actions) => {
                let unplayed = visit.turns[0].product.is_none() && self.run.open_attempts().next().is_none();
                if unplayed && self.step_at(&visit.path).is_timed() && self.context.millis_left(self.run) == 0 {
                    return self.rule(Judged::new("timeout", "the time budget is spent"));
                }
                if matches!(actions[..], [Action::Checks(Selection::Deferred)])
                    && visit.turns[0].product.is_none()
                    && self.run.deferred_checks().is_empty()
                {
                    return self.rule(Judged::new("pass", "no check was deferred"));
                }
            }
            Kind::Effect(effect) => return self.effect(*effect),
            Kind::Evidence(_) => return self.delegate(Job::Evidence),
            Kind::Each(_) => return self.rule(Judged::new("done", "every work item is done")),
            _ => return self.judge(None),
        }
        let ordered = |turn: usize| self.run.open_attempts().any(|attempt| attempt.turn == Some((index, turn)));
        let mut rest = None;
        for (turn, lacking) in
            visit.turns.iter().enumerate().filter(|(turn, state)| state.product.is_none() && !ordered(*turn))
        {
            let players = self.context.playbook.cast.get(&lacking.part.role).map(|casting| &casting.players);
            let (job, lanes) = match players {
                None => (Job::Checks, vec![CHECKS_LANE.to_owned()]),
                Some(players) => (Job::Role, players.iter().map(AgentChoice::lane).collect()),
            };
            match self.choose(job, Some((index, turn)), &lanes) {
                (_, Prospect::Spent(halt)) => return self.halt(halt),
                (_, Prospect::Resting(sleep)) => rest = Some(sleep),
                (chosen, Prospect::Ready) => {
                    return match players.and_then(|players| self.limit_reached(&players[chosen])) {
                        Some(halt) => self.halt(halt),
                        None => self.order(job, turn, &lanes[chosen]),
                    };
                }
            }
        }
        let busy = self.run.open_attempts().next().is_some();
        match rest {
            _ if busy => {}
            Some(sleep) => self.emit(Event::Slept(sleep)),
            None => self.conclude(),
        }
    }
}
