//! Whether a run is moving, and where it is in its flow.

use atta_wire::State;

use crate::model::{Halt, Micros, Question, Sleep, StepPath};

#[derive(Debug, Clone, PartialEq)]
pub struct Status {
    pub phase: Phase,
    pub position: Position,
    /// How often the run has halted. A reply names this number, so that it cannot answer a later question.
    pub halts: u32,
    pub halted_at: Micros,
    /// When the run was first done.
    pub done_at: Option<Micros>,
    pub updated_at: Micros,
    pub first_end: Option<FirstEnd>,
}

/// Users see the first three phases as the state `running`.
#[derive(Debug, Clone, PartialEq)]
pub enum Phase {
    /// A worker has an order of the run.
    Active,
    Sleeping(Sleep),
    /// The run will halt once its attempts have ended and its pending writes are made. It sleeps between tries at those.
    Finishing {
        halt: Halt,
        sleep: Option<Sleep>,
    },
    Halted(Halt),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Position {
    Before(StepPath),
    /// The run is in the last round of its history.
    Inside,
    End(Halt),
}

/// When the run was first done, failed, or stopped through its own fault.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FirstEnd {
    pub at: Micros,
    pub failed: bool,
}

impl Status {
    pub fn state(&self) -> State {
        self.halt().map_or(State::Running, |halt| halt.state)
    }

    pub fn halt(&self) -> Option<&Halt> {
        match &self.phase {
            Phase::Halted(halt) => Some(halt),
            Phase::Active | Phase::Sleeping(_) | Phase::Finishing { .. } => None,
        }
    }

    /// Returns the halt that a finishing run is about to make.
    pub fn pending_halt(&self) -> Option<&Halt> {
        match &self.phase {
            Phase::Finishing { halt, .. } => Some(halt),
            Phase::Active | Phase::Sleeping(_) | Phase::Halted(_) => None,
        }
    }

    pub fn is_finishing(&self) -> bool {
        self.pending_halt().is_some()
    }

    pub fn sleep(&self) -> Option<&Sleep> {
        match &self.phase {
            Phase::Sleeping(sleep) => Some(sleep),
            Phase::Finishing { sleep, .. } => sleep.as_ref(),
            Phase::Active | Phase::Halted(_) => None,
        }
    }

    /// Returns what the run is waiting to be told.
    pub fn question(&self) -> Option<Question> {
        self.halt()?.question()
    }

    pub(super) fn new(at: Micros) -> Self {
        Self {
            phase: Phase::Active,
            position: Position::Inside,
            halts: 0,
            halted_at: Micros::default(),
            done_at: None,
            updated_at: at,
            first_end: None,
        }
    }

    pub(super) fn apply_time(&mut self, at: Micros) {
        self.updated_at = at;
    }

    pub(super) fn apply_position(&mut self, position: Position) {
        self.position = position;
    }

    pub(super) fn apply_halting(&mut self, halt: Halt) {
        self.phase = Phase::Finishing { halt, sleep: None };
    }

    /// `None` makes the run move: it wakes, or continues after a halt. A run that is finishing stays so.
    pub(super) fn apply_sleep(&mut self, sleep: Option<Sleep>) {
        match &mut self.phase {
            Phase::Finishing { sleep: own, .. } => *own = sleep,
            Phase::Active | Phase::Sleeping(_) | Phase::Halted(_) => {
                self.phase = sleep.map_or(Phase::Active, Phase::Sleeping)
            }
        }
    }

    pub(super) fn apply_halted(&mut self, halt: Halt) {
        let now = self.updated_at;
        let end = match halt.state {
            State::Done => Some(FirstEnd { at: now, failed: false }),
            State::Failed | State::Stopped => {
                (!halt.reason.is_shared_stop()).then_some(FirstEnd { at: now, failed: true })
            }
            State::Running | State::Waiting | State::Cancelled | State::Unspecified => None,
        };
        self.first_end = self.first_end.or(end);
        self.done_at = self.done_at.or((halt.state == State::Done).then_some(now));
        (self.phase, self.halts, self.halted_at) = (Phase::Halted(halt), self.halts + 1, now);
    }

    /// The run makes the same halt again, under the same number, once its pending writes are made.
    pub(super) fn apply_brief_reopening(&mut self) {
        if let Some(halt) = self.halt().cloned() {
            self.apply_halting(halt);
            self.halts -= 1;
        }
    }
}
