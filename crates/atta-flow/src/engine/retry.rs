//! Whether, when and on which lane a job that has failed is tried again.

use atta_wire::{Failure, FailureKind, Halt, Job, Sleep, State};

use super::Decision;
use crate::run::Attempt;

/// A publish has many writes, and gets further each time.
const PUBLISH_LOSSES: usize = 100;

/// In a row, within a minute. No run has cause for so many.
const MAX_CHORES: usize = 100;
const MINUTE: i64 = 60_000_000;

pub(super) enum Prospect {
    Ready,
    Resting(Sleep),
    Spent(Halt),
}

enum Recovery {
    /// It costs no attempt.
    Repeat,
    Retry(&'static str),
    Halt(State, &'static str),
}

fn recovery(failure: &Failure) -> Recovery {
    match failure.kind() {
        _ if failure.passes() => Recovery::Repeat,
        FailureKind::Interrupted => Recovery::Repeat,
        FailureKind::Lost => Recovery::Retry("worker_lost"),
        FailureKind::Crash => Recovery::Retry("agent_crashed"),
        FailureKind::InvalidResult => Recovery::Retry("invalid_result"),
        FailureKind::Timeout => Recovery::Retry("timeout"),
        FailureKind::Silence => Recovery::Retry("silence"),
        FailureKind::Flood => Recovery::Retry("output_too_large"),
        FailureKind::Oversized => Recovery::Retry("diff_too_large"),
        FailureKind::Secret => Recovery::Retry("secret"),
        FailureKind::Provider | FailureKind::RateLimit | FailureKind::Overload => Recovery::Retry("provider_error"),
        FailureKind::Internal | FailureKind::Unspecified => Recovery::Retry("internal_error"),
        FailureKind::Credential => Recovery::Halt(State::Failed, "credential"),
        FailureKind::Unavailable => Recovery::Halt(State::Failed, "agent_unavailable"),
        FailureKind::NoSandbox => Recovery::Halt(State::Failed, "no_sandbox"),
        FailureKind::Setup => Recovery::Halt(State::Failed, "setup_failed"),
        FailureKind::Budget => Recovery::Halt(State::Stopped, "run_usd"),
        FailureKind::LowDisk => Recovery::Halt(State::Stopped, "low_disk"),
        FailureKind::ForgeDown | FailureKind::ForgeRefused => Recovery::Halt(State::Stopped, "forge_refused"),
        FailureKind::BranchMoved => Recovery::Halt(State::Stopped, "branch_moved"),
    }
}

impl Decision<'_> {
    /// From the failures since the job last succeeded, or since a person last acted.
    pub(super) fn prospect(&self, job: Job, turn: Option<(usize, usize)>, lane: &str) -> Prospect {
        let stretch = &self.run.stretch;
        let own = self.run.attempts[stretch.first_attempt..]
            .iter()
            .rev()
            .filter(|attempt| (attempt.job, attempt.turn) == (job, turn));
        let failed: Vec<(&Attempt, &Failure)> = own
            .map_while(|attempt| Some((attempt, attempt.failure()?)))
            .filter(|(attempt, _)| attempt.lane == lane)
            .collect();
        let recent = self.run.attempts[stretch.first_attempt..]
            .iter()
            .rev()
            .take_while(|attempt| attempt.lane == lane && self.context.now - attempt.ordered_at < MINUTE);
        if turn.is_none() && recent.count() >= MAX_CHORES {
            return Prospect::Spent(Halt::new(
                State::Failed,
                "internal_error",
                "writing outside goes round and round without getting anywhere",
            ));
        }
        let Some(&(last, failure)) = failed.first() else { return Prospect::Ready };
        let until =
            last.ended_at.unwrap_or_default().saturating_add((failure.retry_millis as i64).saturating_mul(1000));
        let lost = |failure: &Failure| failure.kind() == FailureKind::Lost;
        let counts = |other: &Failure| matches!(recovery(other), Recovery::Retry(_)) && lost(other) == lost(failure);
        let tries = failed.iter().filter(|(_, other)| counts(other)).count();
        let allowed = match job {
            _ if !lost(failure) => self.context.limits.attempts as usize,
            Job::Publish => PUBLISH_LOSSES,
            // It is rarely the step's fault, but a step that kills its worker must not go on for ever.
            _ => self.context.limits.worker_losses as usize,
        };
        let step = self.run.path_of(last).trim_matches(['(', ')']);
        match recovery(failure) {
            Recovery::Repeat
                if failure.passes() && until > self.context.now && last.number as usize > stretch.hastened =>
            {
                Prospect::Resting(Sleep { until, reason: failure.kind().word(), message: failure.message.clone() })
            }
            Recovery::Repeat => Prospect::Ready,
            Recovery::Retry(_) if tries < allowed => Prospect::Ready,
            Recovery::Retry(reason) => Prospect::Spent(Halt::new(
                State::Failed,
                reason,
                format!("{step} failed in attempt {tries} of {allowed}: {}", failure.message),
            )),
            Recovery::Halt(state, reason) => {
                let limit = self.budget_met(last).filter(|_| failure.kind() == FailureKind::Budget);
                Prospect::Spent(
                    limit.unwrap_or_else(|| Halt::new(state, reason, format!("{step}: {}", failure.message))),
                )
            }
        }
    }

    /// The first lane that is ready. Otherwise the shortest rest, or else why the last lane is spent.
    pub(super) fn choose(&self, job: Job, turn: Option<(usize, usize)>, lanes: &[String]) -> (usize, Prospect) {
        let prospects = lanes.iter().map(|lane| self.prospect(job, turn, lane)).enumerate();
        let rank = |(index, prospect): &(usize, Prospect)| match prospect {
            // A limit holds whoever plays.
            Prospect::Spent(halt) if halt.state() == State::Stopped => (0, 0),
            Prospect::Ready => (1, *index as i64),
            Prospect::Resting(sleep) => (2, sleep.until),
            Prospect::Spent(_) => (3, -(*index as i64)),
        };
        prospects.min_by_key(rank).unwrap_or((0, Prospect::Ready))
    }
}
