//! What the end of an attempt does: keep its result, try again, or give up.

use atta_wire::event::Kind as Event;
use atta_wire::report::Body;
use atta_wire::{Failure, FailureKind, Halt, Job, Report, Settled, State};

use super::{Decision, Sender};
use crate::run::{Attempt, Position, Status};
use crate::{checks, findings};

/// A lost worker is rarely the step's fault, but a step that kills its worker must not go on for ever.
const MAX_LOSSES: usize = 10;

enum Recovery {
    /// It costs no attempt.
    Repeat,
    Retry(&'static str),
    Halt(State, &'static str),
}

fn recovery(kind: FailureKind) -> Recovery {
    match kind {
        FailureKind::Interrupted => Recovery::Repeat,
        FailureKind::Lost => Recovery::Retry("worker_lost"),
        FailureKind::Crash => Recovery::Retry("agent_crashed"),
        FailureKind::InvalidResult => Recovery::Retry("invalid_result"),
        FailureKind::Timeout => Recovery::Retry("timeout"),
        FailureKind::Silence => Recovery::Retry("silence"),
        FailureKind::Flood => Recovery::Retry("output_too_large"),
        FailureKind::Oversized => Recovery::Retry("diff_too_large"),
        FailureKind::Provider => Recovery::Retry("provider_error"),
        FailureKind::Internal | FailureKind::Unspecified => Recovery::Retry("internal_error"),
        FailureKind::Credential => Recovery::Halt(State::Failed, "credential"),
        FailureKind::Unavailable => Recovery::Halt(State::Failed, "agent_unavailable"),
        FailureKind::Setup => Recovery::Halt(State::Failed, "setup_failed"),
        FailureKind::Budget => Recovery::Halt(State::Stopped, "run_usd"),
        FailureKind::LowDisk => Recovery::Halt(State::Stopped, "low_disk"),
        FailureKind::BranchMoved => Recovery::Halt(State::Stopped, "branch_moved"),
    }
}

/// Whether this sender may end this kind of job in this way.
fn entitled(sender: Sender, job: Job, body: &Body) -> bool {
    let owner = if matches!(job, Job::Publish | Job::Adopt) { Sender::Edge } else { Sender::Agents };
    match (body, job) {
        (Body::Failure(_), _) => sender == owner || sender == Sender::Engine,
        (Body::Role(_), Job::Role)
        | (Body::Checks(_), Job::Checks | Job::Baseline)
        | (Body::Published(_), Job::Publish)
        | (Body::Adopted(_), Job::Adopt) => sender == owner,
        _ => false,
    }
}

impl Decision<'_> {
    pub(super) fn report(&mut self, report: &Report, sender: Sender) {
        let Some(attempt) = self.run.attempt(report.attempt).cloned() else { return };
        if !report.body.as_ref().is_some_and(|body| entitled(sender, attempt.job, body)) {
            return;
        }
        if attempt.status != Status::Open {
            if attempt.unsettled && sender != Sender::Engine && report.spend.is_some() {
                self.emit(Event::Settled(Settled { attempt: attempt.number, spend: report.spend.clone() }));
            }
            return;
        }
        let mut report = report.clone();
        let part = self.run.turn_of(&attempt).map(|turn| turn.part.clone()).unwrap_or_default();
        if !part.writes && attempt.job != Job::Adopt {
            report.checkpoint = None;
        }
        if let Some(Body::Role(result)) = &mut report.body {
            findings::identify(self.run, &part.role, result);
        }
        let tree = self.run.head.tree.clone();
        self.emit(Event::Reported(report.clone()));
        match &report.body {
            Some(Body::Failure(failure)) => self.failed(&attempt, failure),
            Some(Body::Adopted(_)) if self.run.head.tree != tree => self.reenter(),
            Some(Body::Checks(result)) if attempt.job == Job::Baseline => {
                if let Some(check) = checks::unrunnable(result) {
                    let message = format!(
                        "check `{}` (`{}`) cannot run on the base: {}\n{}",
                        check.name, check.command, check.detail, check.tail
                    );
                    self.halt(Halt::new(State::Failed, "check_unrunnable", message.trim_end()));
                }
            }
            _ => {}
        }
    }

    fn failed(&mut self, attempt: &Attempt, failure: &Failure) {
        let lost = failure.kind() == FailureKind::Lost;
        let counts = |other: &&Attempt| {
            let alike = |other: &Failure| {
                other.kind() != FailureKind::Interrupted && (other.kind() == FailureKind::Lost) == lost
            };
            (other.job, other.turn) == (attempt.job, attempt.turn)
                && matches!(&other.status, Status::Failed(other) if alike(other))
        };
        let tries = self.run.attempts[self.run.stretch.first_attempt..].iter().filter(counts).count();
        let allowed = if lost { MAX_LOSSES } else { self.context.limits.attempts as usize };
        let step = self.run.path_of(attempt).trim_matches(['(', ')']);
        let halt = match recovery(failure.kind()) {
            Recovery::Repeat => return,
            Recovery::Retry(_) if tries < allowed => return,
            Recovery::Retry(reason) => Halt::new(
                State::Failed,
                reason,
                format!("{step} failed in attempt {tries} of {allowed}: {}", failure.message),
            ),
            Recovery::Halt(..) if failure.kind() == FailureKind::Budget && self.out_of_money().is_some() => return,
            Recovery::Halt(state, reason) => Halt::new(state, reason, format!("{step}: {}", failure.message)),
        };
        if attempt.job == Job::Publish {
            // Whatever the run was about to say, its work is not on the branch.
            let cancelled = self.run.halting.clone().filter(|halting| halting.state() == State::Cancelled);
            self.emit(Event::Halted(cancelled.unwrap_or(halt)));
        } else {
            self.halt(halt);
        }
    }

    /// A person's commits have not been checked or reviewed, so the run goes back to where that starts.
    fn reenter(&mut self) {
        let Some(reenter) = self.flow().reenter.as_deref() else { return };
        let past_it = match &self.run.position {
            Position::End(_) => true,
            _ => self.run.step().is_some_and(|step| self.flow().reachable(reenter).contains(step)),
        };
        if past_it && !self.run.stretch.steered && self.run.visits.iter().any(|visit| visit.path == reenter) {
            self.redirect(reenter);
        }
    }
}
