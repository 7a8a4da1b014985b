//! Handles a sweep: lost attempts, the end of a sleep, a stop that has cleared, or the end of a canary.

use atta_text::english;
use atta_wire::event::Kind as Event;
use atta_wire::{CANARY_TRACK, Continued, Failure, FailureKind, Report, Retracked, Sweep};

use super::decision::Decision;
use crate::features;
use crate::model::{Change, Halt, LaneName, ReleaseId, Sender};
use crate::run::Run;

/// A run's list of actions names this actor when atta continues the run by itself.
const WARDEN: &str = "warden";

/// Returns the release that this sweep moves a canary's run to. A run that is writing, finishing or halted is moved later.
pub fn stable_release(run: &Run, sweep: &Sweep) -> Option<ReleaseId> {
    let is_writing = run.open_attempts().any(|attempt| attempt.lane == LaneName::Effects);
    let is_moving = run.status.halt().is_none() && !run.status.is_finishing();
    if !(sweep.roll_back && run.placement.track == CANARY_TRACK && is_moving && !is_writing) {
        return None;
    }
    let stable = run.header.draw.as_ref().map(|draw| &draw.stable_release).filter(|release| !release.is_empty());
    Some(stable.map_or_else(|| run.placement.release.clone(), ReleaseId::from))
}

impl Decision<'_> {
    pub(super) fn sweep(&mut self, sweep: &Sweep) {
        let stable = stable_release(self.run, sweep);
        sweep.lost.iter().for_each(|report| self.report(report, Sender::Engine));
        self.move_to(&sweep.pool);
        if let Some(release) = stable {
            self.roll_back(release);
        } else if (sweep.rehome || sweep.roll_back) && self.run.placement.canary_workers {
            self.emit(Event::Retracked(Retracked { wholly: false }));
        }
        if sweep.lifted && self.run.status.halt().is_some_and(Halt::is_shared_stop) {
            self.emit(Event::Continued(Continued { by: WARDEN.to_owned(), ..Continued::default() }));
        }
        self.make(features::after_sweep(self.run, self.context));
        if self.run.status.sleep().is_some_and(|sleep| sleep.until <= self.context.now) {
            self.make([Change::wake(false)]);
        }
    }

    /// The current step starts again, because the stable release may give it other roles.
    fn roll_back(&mut self, release: ReleaseId) {
        self.emit(Event::Retracked(Retracked { wholly: true }));
        self.make([Change::Note(english!("note.canary_rolled_back"))]);
        if release == self.run.placement.release {
            return;
        }
        let lost = Failure::new(FailureKind::Lost, english!("step.canary_rolled_back"));
        let open: Vec<Report> =
            self.run.open_attempts().map(|one| Report::failed(one.number.get(), lost.clone())).collect();
        open.iter().for_each(|report| self.report(report, Sender::Engine));
        let step = self.run.step().filter(|step| self.has_step(step)).cloned();
        self.emit(Event::Continued(Continued {
            by: WARDEN.to_owned(),
            via: atta_wire::Via::Atta.into(),
            release: release.into(),
            ..Continued::default()
        }));
        self.go_to(step.unwrap_or_else(|| self.flow().start.as_str().into()));
    }
}
