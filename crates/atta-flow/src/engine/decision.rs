//! A decision in the making. Each event changes the run at once, so later rules see its result.

use atta_text::english;
use atta_wire::command::Action;
use atta_wire::event::Kind as Event;
use atta_wire::{Cancellation, Command, Moved, Noted, Record, State};

use crate::definition::{Context, Flow, Step};
use crate::features;
use crate::model::{Change, Halt, HaltReason, StepPath};
use crate::run::Run;

pub(super) struct Decision<'a> {
    pub run: &'a mut Run,
    pub context: &'a Context<'a>,
    pub record: Record,
    /// The command that is being carried out. Its events say who gave it, and how.
    pub command: Option<Command>,
}

impl<'a> Decision<'a> {
    pub fn new(run: &'a mut Run, context: &'a Context<'a>) -> Self {
        Self { run, context, record: Record { at: context.now.0, ..Record::default() }, command: None }
    }

    /// Moves the run on as far as it can go, and returns the record. An input that changed nothing has none.
    pub fn conclude(mut self) -> Option<Record> {
        if self.record.events.is_empty() {
            return None;
        }
        self.advance();
        Some(self.record)
    }

    pub fn flow(&self) -> &'a Flow {
        &self.context.plan.flow
    }

    /// Halts the run if its flow has no such step. That can happen after the run has changed its release.
    pub fn step_at(&mut self, path: &StepPath) -> Option<&'a Step> {
        let step = self.flow().find(path);
        if step.is_none() {
            self.fail(english!("halt.no_such_step", path));
        }
        step
    }

    fn sign(&self, event: &mut Event) {
        let Some(Command { by, via, action, .. }) = &self.command else { return };
        if let Event::Continued(continued) = event {
            continued.via = *via;
        } else if let Event::Decided(decided) = event {
            decided.via = *via;
        } else if let (Event::Halting(halt) | Event::Halted(halt), Some(Action::Cancel(cancel))) = (event, action) {
            halt.cancellation =
                Some(Cancellation { by: by.clone(), via: *via, reason: cancel.reason.trim().to_owned() });
        }
    }

    pub fn emit(&mut self, mut event: Event) {
        self.sign(&mut event);
        if self.record.events.is_empty() {
            self.run.begin_record(&self.record);
        }
        self.run.evolve(&event);
        self.record.format = self.record.format.max(event.format());
        self.record.events.push(atta_wire::Event { kind: Some(event) });
    }

    pub fn make(&mut self, changes: impl IntoIterator<Item = Change>) {
        for change in changes {
            match change {
                Change::Record(event) => self.emit(event),
                Change::Note(text) if self.run.dialogue.has_note(&text) => {}
                Change::Note(text) => self.emit(Event::Noted(Noted { text })),
                Change::Queue(write) if self.run.outbox.has_queued(&write.key) => {}
                Change::Queue(write) => self.emit(Event::Queued(write.into())),
                Change::Halt(halt) => self.halt(halt),
            }
        }
    }

    /// A run that is finishing already keeps its first reason.
    pub fn halt(&mut self, halt: Halt) {
        if !self.run.status.is_finishing() {
            self.make(features::before_halt(self.run, self.context));
            self.make([Change::replace_halt(halt)]);
        }
    }

    /// Halts the run for a state that its flow does not provide for. A panic would hold up every other run too.
    pub fn fail(&mut self, message: String) {
        self.halt(Halt::new(State::Failed, HaltReason::InternalError, message));
    }

    pub fn go_to(&mut self, step: impl Into<StepPath>) {
        self.make([Change::go_to(step)]);
    }

    /// An empty name keeps the run's pool.
    pub fn move_to(&mut self, pool: &str) {
        if !pool.is_empty() && pool != self.run.placement.pool {
            self.emit(Event::Moved(Moved { pool: pool.to_owned() }));
        }
    }
}
