//! Work that is in no flow: the baseline, taking in people's commits, publishing, and telling chat.

use atta_wire::event::Kind as Event;
use atta_wire::{Halt, Job, State};

use super::retry::Prospect;
use super::{CHECKS_LANE, Decision, EFFECTS_LANE};
use crate::features::pull_request::outbox;

pub(super) const SCREEN: &str = "screen";

fn lane(job: Job) -> &'static str {
    if matches!(job, Job::Baseline | Job::Evidence) { CHECKS_LANE } else { EFFECTS_LANE }
}

impl Decision<'_> {
    pub(super) fn chore(&mut self, job: Job) {
        let turn = matches!(job, Job::Merge | Job::Evidence).then(|| (self.run.visits.len() - 1, 0));
        match self.prospect(job, turn, lane(job)) {
            Prospect::Ready => self.order(job, 0, lane(job)),
            Prospect::Resting(sleep) => self.emit(Event::Slept(sleep)),
            Prospect::Spent(halt) => self.halt(halt),
        }
    }

    /// For a step whose one worker gives its outcome.
    pub(super) fn delegate(&mut self, job: Job) {
        let outcome = self.run.turns().next_back().and_then(|turn| turn.verdict());
        match outcome {
            Some(outcome) => self.leave(&outcome),
            None => self.chore(job),
        }
    }

    /// What is owed before a run halts. A cancelled one does not wait for a forge.
    pub(super) fn wind_up(&mut self, halt: Halt) {
        let (playbook, over) =
            (self.context.playbook, halt.state() == State::Cancelled || self.run.outside.pull_has_ended());
        if halt.state() == State::Done && !over && self.run.item().is_none() && !self.run.concerns().is_empty() {
            return self.emit(Event::Halting(self.screen_question()));
        }
        let chores = [
            (Job::Adopt, self.run.stretch.owes_adoption && !over),
            (Job::Publish, !outbox::owed(self.run, playbook).is_empty()),
            (Job::Notify, outbox::notice(self.run, &playbook.outlet).is_some()),
        ];
        for job in chores.into_iter().filter_map(|(job, owed)| owed.then_some(job)) {
            match self.prospect(job, None, lane(job)) {
                Prospect::Ready => return self.order(job, 0, lane(job)),
                Prospect::Resting(sleep) if halt.reason != "cancelled" => return self.emit(Event::Slept(sleep)),
                // Whatever the run was about to say, its work is not where people expect it.
                Prospect::Spent(cause) if job == Job::Publish && !over && cause != halt => {
                    return self.emit(Event::Halting(cause));
                }
                _ => {}
            }
        }
        self.emit(Event::Halted(halt));
    }

    pub(super) fn screen_question(&self) -> Halt {
        let concerns: String = self.run.concerns().iter().map(|concern| format!("\n- {}", concern.text)).collect();
        let message = format!("The change needs your approval before it leaves atta:{concerns}");
        let takes_text = self.flow().reenter.is_some();
        Halt { choices: vec!["approve".to_owned()], takes_text, ..Halt::new(State::Waiting, SCREEN, message) }
    }
}
