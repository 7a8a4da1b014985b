//! Moves a run on until it needs a worker, a person or time. The next move follows from the run's state alone.

use atta_wire::State;
use atta_wire::event::Kind as Event;

use super::decision::Decision;
use crate::features::{self, Moment};
use crate::model::{Halt, HaltReason, Job};
use crate::run::Position;

impl Decision<'_> {
    pub(super) fn advance(&mut self) {
        let mut seen = 0;
        while self.record.events.len() > seen {
            seen = self.record.events.len();
            self.handle_comments();
            if let Some(reply) = features::own_reply(self.run) {
                // A refusal changes nothing, so the run then waits and shows its question.
                let _ = self.run_command(&reply);
            }
            if self.run.status.halt().is_none() && self.run.status.sleep().is_none() {
                self.take_next_move();
            }
        }
    }

    fn take_next_move(&mut self) {
        let pending_halt = self.run.status.pending_halt().cloned();
        let is_in_step = self.run.open_attempts().next().map(|attempt| attempt.part.is_some());
        match (pending_halt, is_in_step) {
            (Some(halt), None) => self.finish(halt),
            (None, None) => self.take_free_move(),
            // Another member of a parallel step may still need its order.
            (None, Some(true)) if self.run.current_round().is_some() => self.order_missing_members(),
            (Some(_) | None, Some(_)) => {}
        }
    }

    /// No attempt is open. Upkeep and questions come first, in this order, and then the flow.
    fn take_free_move(&mut self) {
        if self.is_interrupted(Moment::BeforeUpkeep) {
            return;
        }
        if self.run.history.recent.adoption_due {
            return self.request(Job::Adopt);
        }
        if features::next_to_grade(self.run).is_some() {
            return self.request(Job::Grade);
        }
        if self.run.evidence.baseline.is_none() && (self.context.plan.has_checks || self.run.header.trial) {
            return self.request(Job::Baseline);
        }
        if self.run.header.trial {
            return self.halt(Halt::new(State::Done, HaltReason::Completed, ""));
        }
        if self.is_interrupted(Moment::BeforePublishing) {
            return;
        }
        if !features::pending_writes(self.run, self.context.plan).is_empty() {
            return self.request(Job::Publish);
        }
        if let Some(detour) = features::detour(self.run, self.context.plan) {
            return self.make([detour]);
        }
        match self.run.status.position.clone() {
            Position::Inside => self.continue_round(),
            Position::Before(_) | Position::End(_) if self.is_interrupted(Moment::BetweenSteps) => {}
            Position::Before(step) => self.enter(&step),
            Position::End(end) => self.halt(end),
        }
    }

    /// Lets the features act at `moment`. Returns true if one of them has halted the run.
    fn is_interrupted(&mut self, moment: Moment) -> bool {
        self.make(features::at(moment, self.run, self.context));
        self.run.status.is_finishing()
    }

    /// Acts on the first of people's comments that can be acted on now.
    fn handle_comments(&mut self) {
        if self.run.pull.pending.is_empty() {
            return;
        }
        // A comment from before the run stopped must not undo the stop.
        let events = || self.record.events.iter().filter_map(|event| event.kind.as_ref());
        let just_arrived = events()
            .any(|event| matches!(event, Event::ForgeUpdated(news) if !news.comments.is_empty()))
            && !events().any(|event| matches!(event, Event::Halted(_)));
        let Some(request) = features::next_request(self.run, self.context, just_arrived) else { return };
        self.emit(Event::Heard(request.heard));
        let refusal = request.command.and_then(|command| self.run_command(&command)).err();
        self.make(features::answer_request(self.run, &request.comment, refusal.as_ref()));
    }
}
