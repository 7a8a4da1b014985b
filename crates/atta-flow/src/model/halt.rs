//! Why a run is not moving: it has halted, or it sleeps.

use atta_wire::{State, Summary};
use strum::{Display, EnumString};

use super::time::Micros;

/// Logs, JSON and metrics hold these names in snake case, so a variant must never be renamed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum HaltReason {
    Completed,
    NoChange,
    CannotReproduce,
    Merged,
    Question,
    Approval,
    Dispute,
    Screen,
    Unproven,
    Uncommitted,
    SetupSecrets,
    TicketChanged,
    Ci,
    ReviewRounds,
    CiRounds,
    MaxRounds,
    NoProgress,
    StepUsd,
    RunUsd,
    TicketUsd,
    DayUsd,
    ColonyDayUsd,
    RunSteps,
    DaySteps,
    BranchMoved,
    ForgeRefused,
    LowDisk,
    SetupFailed,
    CheckUnrunnable,
    AgentFailed,
    AgentUnavailable,
    Credential,
    NoSandbox,
    AgentCrashed,
    InvalidResult,
    Timeout,
    Silence,
    OutputTooLarge,
    OverLimit,
    DiffTooLarge,
    Secret,
    ProviderError,
    InternalError,
    WorkerLost,
    FlowEnded,
    Cancelled,
    Closed,
    TicketClosed,
    TakenOver,
    /// A flow file has given this reason to one of its endings.
    #[strum(default)]
    Custom(String),
}

/// What a waiting run asks. It decides where the reply goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Question {
    /// The current step asks for information or a choice.
    Open,
    /// The current step asks for an approval.
    Approval,
    Screen,
    Unproven,
    Uncommitted,
    SetupSecrets,
    TicketChanged,
    Ci,
}

#[derive(PartialEq)]
enum Class {
    Question(Question),
    SharedStop,
    Other,
}

impl HaltReason {
    pub fn parse(name: &str) -> Self {
        name.parse().unwrap_or_else(|_| Self::Custom(name.to_owned()))
    }

    /// Returns `None` for a run that is running.
    pub fn of(run: &Summary) -> Option<Self> {
        (!run.reason.is_empty()).then(|| Self::parse(&run.reason))
    }

    fn class(&self) -> Class {
        match self {
            Self::Question | Self::Dispute => Class::Question(Question::Open),
            Self::Approval => Class::Question(Question::Approval),
            Self::Screen => Class::Question(Question::Screen),
            Self::Unproven => Class::Question(Question::Unproven),
            Self::Uncommitted => Class::Question(Question::Uncommitted),
            Self::SetupSecrets => Class::Question(Question::SetupSecrets),
            Self::TicketChanged => Class::Question(Question::TicketChanged),
            Self::Ci => Class::Question(Question::Ci),
            Self::DayUsd | Self::ColonyDayUsd | Self::DaySteps | Self::LowDisk => Class::SharedStop,
            Self::Completed
            | Self::NoChange
            | Self::CannotReproduce
            | Self::Merged
            | Self::ReviewRounds
            | Self::CiRounds
            | Self::MaxRounds
            | Self::NoProgress
            | Self::StepUsd
            | Self::RunUsd
            | Self::TicketUsd
            | Self::RunSteps
            | Self::BranchMoved
            | Self::ForgeRefused
            | Self::SetupFailed
            | Self::CheckUnrunnable
            | Self::AgentFailed
            | Self::AgentUnavailable
            | Self::Credential
            | Self::NoSandbox
            | Self::AgentCrashed
            | Self::InvalidResult
            | Self::Timeout
            | Self::Silence
            | Self::OutputTooLarge
            | Self::OverLimit
            | Self::DiffTooLarge
            | Self::Secret
            | Self::ProviderError
            | Self::InternalError
            | Self::WorkerLost
            | Self::FlowEnded
            | Self::Cancelled
            | Self::Closed
            | Self::TicketClosed
            | Self::TakenOver
            | Self::Custom(_) => Class::Other,
        }
    }

    /// Returns true if the cause stops other runs too, is not this run's fault, and clears by itself.
    pub fn is_shared_stop(&self) -> bool {
        self.class() == Class::SharedStop
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Halt {
    pub state: State,
    pub reason: HaltReason,
    /// For a waiting run, this is the question.
    pub message: String,
    pub choices: Vec<String>,
    /// A waiting run accepts an answer in words, instead of a choice.
    pub takes_text: bool,
}

impl Halt {
    pub fn new(state: State, reason: HaltReason, message: impl Into<String>) -> Self {
        Self { state, reason, message: message.into(), choices: Vec::new(), takes_text: false }
    }

    pub fn cancelled(by: &str, reason: &str) -> Self {
        Self::new(
            State::Cancelled,
            HaltReason::Cancelled,
            atta_text::english!("halt.cancelled", by, reason = reason.trim()),
        )
    }

    /// Makes a question that only one of `choices` answers.
    pub(crate) fn asking(reason: HaltReason, message: impl Into<String>, choices: &[impl AsRef<str>]) -> Self {
        let choices = choices.iter().map(|choice| choice.as_ref().to_owned()).collect();
        Self { choices, ..Self::new(State::Waiting, reason, message) }
    }

    pub(crate) fn with_text_answer(self, takes_text: bool) -> Self {
        Self { takes_text, ..self }
    }

    /// Returns `None` unless the run waits for a person.
    pub fn question(&self) -> Option<Question> {
        match self.reason.class() {
            Class::Question(question) => (self.state == State::Waiting).then_some(question),
            Class::SharedStop | Class::Other => None,
        }
    }

    pub fn is_shared_stop(&self) -> bool {
        self.state == State::Stopped && self.reason.is_shared_stop()
    }
}

impl From<&atta_wire::Halt> for Halt {
    fn from(halt: &atta_wire::Halt) -> Self {
        let base = Self::new(halt.state(), HaltReason::parse(&halt.reason), &halt.message);
        Self { choices: halt.choices.clone(), takes_text: halt.takes_text, ..base }
    }
}

impl From<Halt> for atta_wire::Halt {
    fn from(Halt { state, reason, message, choices, takes_text }: Halt) -> Self {
        Self { state: state.into(), reason: reason.to_string(), message, choices, takes_text, cancellation: None }
    }
}

/// What a sleeping run waits for.
#[derive(Debug, Clone, PartialEq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum SleepReason {
    Ci,
    Bots,
    /// The run waits to try again after a temporary failure. This is the name of its cause.
    #[strum(default)]
    Retry(String),
}

/// A sleeping run uses no worker, and continues by itself.
#[derive(Debug, Clone, PartialEq)]
pub struct Sleep {
    pub until: Micros,
    pub reason: SleepReason,
    pub message: String,
}

impl From<&atta_wire::Sleep> for Sleep {
    fn from(sleep: &atta_wire::Sleep) -> Self {
        let reason = sleep.reason.parse().unwrap_or_else(|_| SleepReason::Retry(sleep.reason.clone()));
        Self { until: Micros(sleep.until), reason, message: sleep.message.clone() }
    }
}

impl From<Sleep> for atta_wire::Sleep {
    fn from(Sleep { until, reason, message }: Sleep) -> Self {
        Self { until: until.0, reason: reason.to_string(), message }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_keeps_its_stored_name() {
        for (name, reason) in [
            ("ci", HaltReason::Ci),
            ("ci_rounds", HaltReason::CiRounds),
            ("day_usd", HaltReason::DayUsd),
            ("output_too_large", HaltReason::OutputTooLarge),
            ("over_limit", HaltReason::OverLimit),
            ("No-Luck", HaltReason::Custom("No-Luck".to_owned())),
        ] {
            assert_eq!((HaltReason::parse(name), reason.to_string()), (reason, name.to_owned()));
        }
    }

    #[test]
    fn an_ending_that_is_named_like_a_question_asks_nothing() {
        assert_eq!(Halt::new(State::Done, HaltReason::parse("unproven"), "").question(), None);
        assert_eq!(Halt::new(State::Waiting, HaltReason::parse("unproven"), "").question(), Some(Question::Unproven));
    }
}
