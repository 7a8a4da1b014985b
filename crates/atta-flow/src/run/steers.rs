//! What people have told a run without being asked.

use atta_wire::{Reply, Report, Steered};

use crate::model::AttemptNo;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Steers {
    /// Each steer comes with the number of attempts that had been ordered before it.
    given: Vec<(Reply, usize)>,
    /// No role has had a turn since the last steer.
    pub(crate) is_unseen: bool,
}

impl Steers {
    pub(crate) fn count(&self) -> usize {
        self.given.len()
    }

    /// Returns the steers that came after this attempt was ordered, which its brief may therefore lack.
    pub fn since(&self, attempt: AttemptNo) -> impl Iterator<Item = &Reply> {
        self.given.iter().filter(move |(_, ordered)| attempt.get() as usize <= *ordered).map(|(steer, _)| steer)
    }

    /// Returns true if the session of this report has not seen every steer.
    pub(crate) fn are_missed_by(&self, report: &Report) -> bool {
        self.since(report.attempt.into()).any(|steer| steer.steer > report.last_steer)
    }

    /// Returns the steer in the form in which roles see it.
    pub(super) fn apply_steered(&mut self, steered: &Steered, ordered: usize, has_session: bool) -> Reply {
        let steer = self.given.len() as u32 + 1;
        let reply = Reply { text: steered.text.clone(), private: steered.private, steer, ..Reply::default() };
        self.given.push((reply.clone(), ordered));
        self.is_unseen = !has_session;
        reply
    }

    pub(super) fn apply_turn(&mut self, is_of_role: bool) {
        self.is_unseen &= !is_of_role;
    }
}
