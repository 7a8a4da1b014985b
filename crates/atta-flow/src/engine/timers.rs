//! What the sweeper and the warden tell a run: lost attempts, the time, a stop that has lifted, the end of a canary.

use atta_wire::event::Kind as Event;
use atta_wire::{CANARY_TRACK, Continued, Failure, FailureKind, Report, Retracked, State, Sweep, Woke};

use super::{Decision, Sender};
use crate::run::{Run, SHARED_STOPS};

const WARDEN: &str = "warden";

/// The release that this sweep moves the run to. It waits for a write that is under way, and for a halted run to move.
pub fn stable_release<'a>(run: &'a Run, sweep: &Sweep) -> Option<&'a str> {
    let writing = run.open_attempts().any(|attempt| attempt.lane == super::EFFECTS_LANE);
    let movable =
        sweep.roll_back && run.track == CANARY_TRACK && run.halt.is_none() && run.halting.is_none() && !writing;
    let stable = run.draw.as_ref().map(|draw| draw.stable_release.as_str()).filter(|release| !release.is_empty());
    movable.then(|| stable.unwrap_or(&run.release))
}

impl Decision<'_> {
    pub(super) fn sweep(&mut self, sweep: &Sweep) {
        let stable = stable_release(self.run, sweep).map(str::to_owned);
        sweep.lost.iter().for_each(|report| self.report(report, Sender::Engine));
        self.move_to(&sweep.pool);
        if let Some(release) = stable {
            self.roll_back(release);
        } else if (sweep.rehome || sweep.roll_back) && self.run.canary_workers {
            self.emit(Event::Retracked(Retracked { wholly: false }));
        }
        let shared = self
            .run
            .halt
            .as_ref()
            .is_some_and(|halt| halt.state() == State::Stopped && SHARED_STOPS.contains(&&*halt.reason));
        if sweep.lifted && shared {
            self.emit(Event::Continued(Continued { by: WARDEN.to_owned(), ..Continued::default() }));
        }
        self.follow_other_approvals();
        if self.run.sleep.as_ref().is_some_and(|sleep| sleep.until <= self.context.now) {
            self.emit(Event::Woke(Woke { early: false }));
        }
    }

    /// The step under way starts afresh, since stable may have another cast for it.
    fn roll_back(&mut self, release: String) {
        self.emit(Event::Retracked(Retracked { wholly: true }));
        self.note("its canary was rolled back, and it has carried on under stable".to_owned());
        if release == self.run.release {
            return;
        }
        let open: Vec<u32> = self.run.open_attempts().map(|attempt| attempt.number).collect();
        for attempt in open {
            self.report(
                &Report::failed(attempt, Failure::new(FailureKind::Lost, "its canary was rolled back")),
                Sender::Engine,
            );
        }
        let step = self.run.step().filter(|step| self.has_step(step)).unwrap_or(&self.flow().start).to_owned();
        self.emit(Event::Continued(Continued { by: WARDEN.to_owned(), release, ..Continued::default() }));
        self.redirect(&step);
    }
}
