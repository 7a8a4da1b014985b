//! The values that a feature returns to the engine. A feature never changes a run itself.

use atta_wire::event::Kind as Event;
use atta_wire::{Judged, Redirected, Reopened, Woke};

use super::halt::{Halt, Sleep};
use super::ids::StepPath;
use super::job::Job;
use super::step_outcome::StepOutcome;
use super::write::Write;

/// One thing that the engine is to do to a run.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "most changes are events, and none is kept")]
pub(crate) enum Change {
    /// Append this event to the log.
    Record(Event),
    /// Add this note, unless the run has it already.
    Note(String),
    /// Queue this write, unless its key is queued already.
    Queue(Write),
    /// Halt the run, unless it is about to halt for another reason.
    Halt(Halt),
}

impl Change {
    /// Sends the run to a step, by no edge of its flow.
    pub fn go_to(step: impl Into<StepPath>) -> Self {
        Self::Record(Event::Redirected(Redirected { step: step.into().into() }))
    }

    /// Makes the run halt in this way, even if it was about to halt in another.
    pub fn replace_halt(halt: Halt) -> Self {
        Self::Record(Event::Halting(halt.into()))
    }

    /// Makes a halted run continue.
    pub fn reopen() -> Self {
        Self::Record(Event::Reopened(Reopened { briefly: false }))
    }

    /// Lets a halted run make its pending writes. It then halts again.
    pub fn reopen_briefly() -> Self {
        Self::Record(Event::Reopened(Reopened { briefly: true }))
    }

    /// Ends the run's sleep. With `early`, failed jobs do not wait for the rest of their delay.
    pub fn wake(early: bool) -> Self {
        Self::Record(Event::Woke(Woke { early }))
    }
}

/// How a built-in step continues.
#[derive(Debug)]
pub(crate) enum Progress {
    /// The step is over. The engine follows the edge of this outcome.
    Outcome(Judged),
    /// The engine runs the step again once these writes are delivered.
    Queue(Vec<Write>),
    /// The run waits for a person.
    Ask(Halt),
    Sleep(Sleep),
    /// A worker does this job, and its report gives the outcome.
    Delegate(Job),
    /// The engine takes in the commits on the run's branch, and runs the step again.
    Adopt,
}

impl Progress {
    pub fn outcome(outcome: StepOutcome, summary: impl Into<String>) -> Self {
        Self::Outcome(outcome.with(summary))
    }

    /// Makes an outcome that sends the work back. The next role is shown `summary` as the reason.
    pub fn objection(outcome: StepOutcome, summary: impl Into<String>) -> Self {
        Self::Outcome(Judged { objects: true, ..outcome.with(summary) })
    }

    /// Records `event` first.
    pub fn after(self, event: Event) -> Ruling {
        Ruling { changes: vec![Change::Record(event)], progress: self }
    }
}

/// The engine makes the changes, and then the progress.
#[derive(Debug)]
pub(crate) struct Ruling {
    pub changes: Vec<Change>,
    pub progress: Progress,
}

impl From<Progress> for Ruling {
    fn from(progress: Progress) -> Self {
        Self { changes: Vec::new(), progress }
    }
}
