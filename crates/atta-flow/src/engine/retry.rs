//! Decides whether, when and in which lane a job that has failed is tried again.

use std::time::Duration;

use atta_text::english;
use atta_wire::{Failure, FailureKind, State};

use super::budget;
use super::decision::Decision;
use crate::features;
use crate::model::{Halt, HaltReason, Job, LaneName, Sleep, SleepReason};
use crate::run::{Attempt, PartRef};

/// A publish may lose this many workers, because it has many writes and gets further with each attempt.
const PUBLISH_LOSSES: usize = 100;
/// This many upkeep attempts in a row, within `LOOP_WINDOW`, mean that the run is in an endless loop.
const MAX_UPKEEP_IN_A_ROW: usize = 100;
const LOOP_WINDOW: Duration = Duration::from_secs(60);

pub(super) enum Retry {
    Now,
    Wait(Sleep),
    GiveUp(Halt),
}

#[derive(PartialEq)]
enum Recovery {
    /// The failure does not count as an attempt.
    Repeat,
    /// The run fails for this reason once its attempts are used up.
    Retry(HaltReason),
    Halt(State, HaltReason),
    /// The job runs again once a person has approved set-up's secrets for the work.
    AskForSecrets,
}

fn recovery(failure: &Failure) -> Recovery {
    if failure.is_temporary() {
        return Recovery::Repeat;
    }
    match failure.kind() {
        FailureKind::Interrupted | FailureKind::NoMoney | FailureKind::Steered => Recovery::Repeat,
        FailureKind::Lost => Recovery::Retry(HaltReason::WorkerLost),
        FailureKind::Crash => Recovery::Retry(HaltReason::AgentCrashed),
        FailureKind::InvalidResult => Recovery::Retry(HaltReason::InvalidResult),
        FailureKind::Timeout => Recovery::Retry(HaltReason::Timeout),
        FailureKind::Silence => Recovery::Retry(HaltReason::Silence),
        FailureKind::Flood => Recovery::Retry(HaltReason::OutputTooLarge),
        FailureKind::OverLimit => Recovery::Retry(HaltReason::OverLimit),
        FailureKind::Oversized => Recovery::Retry(HaltReason::DiffTooLarge),
        FailureKind::Secret => Recovery::Retry(HaltReason::Secret),
        FailureKind::Provider | FailureKind::RateLimit | FailureKind::Overload => {
            Recovery::Retry(HaltReason::ProviderError)
        }
        FailureKind::Internal | FailureKind::Unspecified => Recovery::Retry(HaltReason::InternalError),
        FailureKind::Credential => Recovery::Halt(State::Failed, HaltReason::Credential),
        FailureKind::Unavailable => Recovery::Halt(State::Failed, HaltReason::AgentUnavailable),
        FailureKind::NoSandbox => Recovery::Halt(State::Failed, HaltReason::NoSandbox),
        FailureKind::Setup => Recovery::Halt(State::Failed, HaltReason::SetupFailed),
        FailureKind::SetupSecrets => Recovery::AskForSecrets,
        FailureKind::Budget => Recovery::Halt(State::Stopped, HaltReason::RunUsd),
        FailureKind::LowDisk => Recovery::Halt(State::Stopped, HaltReason::LowDisk),
        FailureKind::ForgeDown | FailureKind::ForgeRefused => Recovery::Halt(State::Stopped, HaltReason::ForgeRefused),
        FailureKind::BranchMoved => Recovery::Halt(State::Stopped, HaltReason::BranchMoved),
    }
}

fn is_lost(failure: &Failure) -> bool {
    failure.kind() == FailureKind::Lost
}

impl Decision<'_> {
    /// Only the failures since the job last succeeded, and since a person last continued the run, count.
    pub(super) fn retry(&self, job: Job, part: Option<PartRef>, lane: &LaneName) -> Retry {
        if part.is_none() && self.is_looping(lane) {
            let message = english!("halt.writes_without_progress");
            return Retry::GiveUp(Halt::new(State::Failed, HaltReason::InternalError, message));
        }
        let latest_first = self.run.history.recent_attempts().iter().rev();
        let failed: Vec<(&Attempt, &Failure)> = latest_first
            .filter(|attempt| (attempt.job, attempt.part) == (job, part))
            .map_while(|attempt| Some((attempt, attempt.failure()?)))
            .filter(|(attempt, _)| attempt.lane == *lane)
            .collect();
        let Some(&(last, failure)) = failed.first() else { return Retry::Now };
        let step = self.run.history.round_of(last).map_or(job.spec().name, |round| round.path.name());
        match recovery(failure) {
            Recovery::Repeat => self.delay_after(last, failure).map_or(Retry::Now, Retry::Wait),
            Recovery::Retry(reason) => {
                // Lost workers and other failures each have a limit of their own.
                let counts = |other: &Failure| {
                    matches!(recovery(other), Recovery::Retry(_)) && is_lost(other) == is_lost(failure)
                };
                let (tries, allowed) =
                    (failed.iter().filter(|(_, other)| counts(other)).count(), self.allowed(job, failure));
                if tries < allowed {
                    return Retry::Now;
                }
                let message = english!("halt.attempt_failed", step, tries, allowed, message = failure.message);
                Retry::GiveUp(Halt::new(State::Failed, reason, message))
            }
            Recovery::AskForSecrets => Retry::GiveUp(features::setup_secrets_question(self.run, failure)),
            Recovery::Halt(state, reason) => {
                let limit = budget::limit_met_by(last, self.run, self.context)
                    .filter(|_| failure.kind() == FailureKind::Budget);
                Retry::GiveUp(limit.unwrap_or_else(|| Halt::new(state, reason, format!("{step}: {}", failure.message))))
            }
        }
    }

    fn is_looping(&self, lane: &LaneName) -> bool {
        let is_recent =
            |attempt: &&Attempt| attempt.lane == *lane && self.context.now.since(attempt.ordered_at) < LOOP_WINDOW;
        self.run.history.recent_attempts().iter().rev().take_while(is_recent).count() >= MAX_UPKEEP_IN_A_ROW
    }

    /// Returns the rest of the delay that a temporary failure asks for, unless the run has been woken since.
    fn delay_after(&self, attempt: &Attempt, failure: &Failure) -> Option<Sleep> {
        let until = attempt.ended_at?.after(Duration::from_millis(failure.retry_millis));
        let was_woken = attempt.number.get() as usize <= self.run.history.recent.woken_before;
        (failure.is_temporary() && until > self.context.now && !was_woken).then(|| Sleep {
            until,
            reason: SleepReason::Retry(attempt.job.cause(failure.kind())),
            message: failure.message.clone(),
        })
    }

    fn allowed(&self, job: Job, failure: &Failure) -> usize {
        if !is_lost(failure) {
            self.context.limits.attempts as usize
        } else if job == Job::Publish {
            PUBLISH_LOSSES
        } else {
            // A lost worker is rarely the step's fault, but a step that kills its worker must not repeat forever.
            self.context.limits.worker_losses as usize
        }
    }

    /// Returns the first lane that can be tried now, with its index. Otherwise it returns the one with the shortest
    /// wait, or else the last one.
    pub(super) fn choose_lane(&self, job: Job, part: PartRef, lanes: &[LaneName]) -> (usize, Retry) {
        let options = lanes.iter().map(|lane| self.retry(job, Some(part), lane)).enumerate();
        let rank = |(index, retry): &(usize, Retry)| match retry {
            // If a budget is used up, the fallback agent is not tried.
            Retry::GiveUp(halt) if halt.state == State::Stopped => (0, 0),
            Retry::Now => (1, *index as i64),
            Retry::Wait(sleep) => (2, sleep.until.0),
            Retry::GiveUp(_) => (3, -(*index as i64)),
        };
        options.min_by_key(rank).unwrap_or((0, Retry::Now))
    }
}
