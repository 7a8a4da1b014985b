//! Takes in the report that ends an attempt. A report comes from another process, so nothing in it is trusted.

use atta_text::{english, headline, is_hex};
use atta_wire::event::Kind as Event;
use atta_wire::report::Body;
use atta_wire::{Failure, FailureKind, Report, Settled, Verdict};

use super::decision::Decision;
use crate::features::{self, Earlier};
use crate::model::{Job, Sender, StepOutcome};
use crate::run::{Attempt, AttemptStatus};

impl Decision<'_> {
    pub(super) fn report(&mut self, report: &Report, sender: Sender) {
        let Some(attempt) = self.run.history.attempt(report.attempt.into()).cloned() else { return };
        let is_entitled = report.body.as_ref().is_some_and(|body| attempt.job.accepts(sender, body));
        if !is_entitled || !report.checkpoint.iter().all(|one| is_hex(&one.commit) && is_hex(&one.tree)) {
            return;
        }
        if attempt.status != AttemptStatus::Open {
            // A late report counts only for what a lost worker spent.
            if attempt.unsettled && sender != Sender::Engine && report.spend.is_some() {
                self.emit(Event::Settled(Settled { attempt: report.attempt, spend: report.spend.clone() }));
            }
            return;
        }
        let mut report = self.within_its_rights(report.clone(), &attempt, sender);
        if let Some(problem) = self.unusable_result(&report, &attempt) {
            let failure = Failure::new(FailureKind::Internal, english!("step.other_version", problem));
            (report.body, report.checkpoint, report.base) = (Some(Body::Failure(failure)), None, None);
        }
        if let Some(failure) = features::missed_steer(self.run, &report) {
            report.body = Some(Body::Failure(failure));
        }
        if let Some(Body::Role(result)) = &mut report.body {
            features::adjust_result(self.run, &attempt, result);
        }
        let earlier = Earlier::of(self.run);
        self.emit(Event::Reported(report.clone()));
        self.make(features::after_report(self.run, self.context.plan, attempt.job, &report, &earlier));
    }

    /// Removes what this job or this sender has no right to report.
    fn within_its_rights(&self, mut report: Report, attempt: &Attempt, sender: Sender) -> Report {
        if !attempt.job.spec().moves_head && !self.run.history.part_of(attempt).is_some_and(|part| part.writes) {
            (report.checkpoint, report.test_owners) = (None, None);
        }
        report.grade.take_if(|_| attempt.job != Job::Grade);
        if sender != Sender::Edge {
            (report.deliveries, report.pull, report.base, report.ticket) = Default::default();
        }
        report
    }

    /// Says why the flow has no way to continue from this result. It then counts as a failed attempt.
    fn unusable_result(&self, report: &Report, attempt: &Attempt) -> Option<String> {
        if report.role_result().is_some_and(|result| result.verdict() == Verdict::Unspecified) {
            return Some(english!("step.unknown_verdict"));
        }
        let wanted =
            features::next_to_grade(self.run).filter(|_| attempt.job == Job::Grade && report.failure().is_none());
        if wanted.is_some_and(|work| report.grade.as_ref().is_none_or(|grade| grade.tree != work.tree)) {
            return Some(english!("eval.no_grade"));
        }
        let Some(Body::Judged(judged)) = &report.body else { return None };
        let step = self.run.history.round_of(attempt).and_then(|round| self.flow().find(&round.path));
        (!step.is_some_and(|step| step.has_outcome(&StepOutcome::of(judged))))
            .then(|| english!("step.unknown_outcome", outcome = headline(&judged.outcome, 40)))
    }
}
