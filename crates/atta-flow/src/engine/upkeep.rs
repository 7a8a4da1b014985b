//! Orders jobs that have one worker, and does the upkeep that a run needs before it halts.

use atta_wire::Ordered;
use atta_wire::event::Kind as Event;

use super::decision::Decision;
use super::retry::Retry;
use crate::features;
use crate::model::{Change, Halt, HaltReason, Job, LaneName, Worker};
use crate::run::PartRef;

/// A role's job is never ordered through here, because its lane depends on the agent.
fn lane_of(job: Job) -> LaneName {
    match job.spec().worker {
        Worker::Agent | Worker::Checker => LaneName::Checks,
        Worker::Edge => LaneName::Effects,
    }
}

impl Decision<'_> {
    pub(super) fn order(&mut self, job: Job, part: Option<PartRef>, lane: &LaneName) {
        let (history, pools) = (&self.run.history, &self.context.plan.pools);
        let role = part.and_then(|at| history.rounds.get(at.round)?.parts.get(at.part)).map_or("", |part| &part.role);
        let pool = pools.get(role).or(pools.get("")).filter(|_| *lane != LaneName::Effects);
        self.emit(Event::Ordered(Ordered {
            attempt: history.attempts.len() as u32 + 1,
            job: job.stored().into(),
            part: part.map_or(0, |at| at.part as u32),
            lane: lane.to_string(),
            pool: pool.cloned().unwrap_or_default(),
        }));
    }

    /// Orders the job, unless its earlier failures make the run wait or halt.
    pub(super) fn request(&mut self, job: Job) {
        let (part, lane) = (self.run.history.current_part(0).filter(|_| job.spec().in_step), lane_of(job));
        match self.retry(job, part, &lane) {
            Retry::Now => self.order(job, part, &lane),
            Retry::Wait(sleep) => self.emit(Event::Slept(sleep.into())),
            Retry::GiveUp(halt) => self.halt(halt),
        }
    }

    /// Takes in people's commits, makes the pending writes and notifies chat. The run halts after that.
    pub(super) fn finish(&mut self, halt: Halt) {
        let (plan, abandoned) = (self.context.plan, self.run.is_abandoned_by(&halt));
        if let Some(question) = features::question_instead_of(&halt, self.run, plan) {
            return self.make([Change::replace_halt(question)]);
        }
        if let Some(end) = features::without_question(self.run, &halt) {
            return self.make([Change::replace_halt(end)]);
        }
        let upkeep = [
            (Job::Grade, features::next_to_grade(self.run).is_some()),
            (Job::Adopt, self.run.history.recent.adoption_due && !abandoned),
            (Job::Publish, !features::pending_writes(self.run, plan).is_empty()),
            (Job::Notify, features::notice(self.run, plan).is_some()),
        ];
        for job in upkeep.into_iter().filter_map(|(job, is_due)| is_due.then_some(job)) {
            match self.retry(job, None, &lane_of(job)) {
                Retry::Now => return self.order(job, None, &lane_of(job)),
                // A person who cancels a run does not want to wait for an unreachable forge.
                Retry::Wait(_) if halt.reason == HaltReason::Cancelled => {}
                Retry::Wait(sleep) => return self.emit(Event::Slept(sleep.into())),
                // The work is not where people expect it, and that matters more than the first reason to halt.
                Retry::GiveUp(cause) if job == Job::Publish && !abandoned && cause != halt => {
                    return self.make([Change::replace_halt(cause)]);
                }
                Retry::GiveUp(_) => {}
            }
        }
        self.make(features::note_unseen_steer(self.run));
        self.emit(Event::Halted(halt.into()));
    }
}
