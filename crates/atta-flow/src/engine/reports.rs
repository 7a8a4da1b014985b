//! What the end of an attempt does.

use atta_text::is_hex;
use atta_wire::event::Kind as Event;
use atta_wire::report::Body;
use atta_wire::{Halt, Job, Report, Settled, State};

use super::{Decision, Sender};
use crate::features::review::findings;
use crate::features::{acceptance, checks};
use crate::run::{Position, Status};

/// Whether this sender may end this kind of job in this way.
fn entitled(sender: Sender, job: Job, body: &Body) -> bool {
    let owner =
        if matches!(job, Job::Publish | Job::Adopt | Job::Notify | Job::Merge) { Sender::Edge } else { Sender::Agents };
    match (body, job) {
        (Body::Failure(_), _) => sender == owner || sender == Sender::Engine,
        (Body::Role(_), Job::Role)
        | (Body::Checks(_), Job::Checks | Job::Baseline)
        | (Body::Published(_), Job::Publish | Job::Notify)
        | (Body::Withheld(_) | Body::Behind(_), Job::Publish)
        | (Body::Judged(_), Job::Merge | Job::Evidence)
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
        if !report.checkpoint.iter().all(|checkpoint| is_hex(&checkpoint.commit) && is_hex(&checkpoint.tree)) {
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
        if !part.writes && !matches!(attempt.job, Job::Adopt | Job::Merge) {
            report.checkpoint = None;
        }
        if sender != Sender::Edge {
            (report.deliveries, report.pull, report.base, report.ticket) = Default::default();
        }
        let was_open = !self.run.outside.pull_has_ended();
        if let Some(Body::Role(result)) = &mut report.body {
            if part.reviews {
                acceptance::raise_unmet(self.run, self.run.path_of(&attempt), result);
            }
            findings::identify(self.run, &part.role, result);
        }
        let tree = self.run.head.tree.clone();
        self.emit(Event::Reported(report.clone()));
        match &report.body {
            _ if was_open && self.run.outside.pull_has_ended() => self.pull_ended(),
            _ if report.ticket.as_ref().is_some_and(|news| news.closed) => self.mind_closure(),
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

    /// A person's commits have not been checked or reviewed, so the run goes back to where that starts.
    fn reenter(&mut self) {
        let Some(reenter) = self.flow().reenter.as_deref() else { return };
        let past_it = match &self.run.position {
            Position::End(_) => true,
            _ => self
                .run
                .step()
                .is_some_and(|step| self.flow().reachable(reenter).contains(crate::model::path::outermost(step))),
        };
        // A person who chose the step did so knowing the branch, but not what is pushed later.
        let steered = self.run.stretch.steered && self.run.attempts.len() == self.run.stretch.first_attempt + 1;
        if (!self.run.conflicts.is_empty() || (past_it && !steered))
            && (self.run.visits.iter().any(|visit| visit.path == reenter) || self.run.sealed_any())
        {
            self.redirect(reenter);
        }
    }
}
