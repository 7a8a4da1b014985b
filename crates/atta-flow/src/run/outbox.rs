//! The writes that a run has queued, and those that have been delivered.

use std::collections::BTreeMap;

use atta_wire::{Comment, Delivery};

use crate::model::{KeyRole, Progress, ShortCommit, Write, WriteKey};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outbox {
    /// Steps have asked for these writes. Other writes follow from the run's state, and are never queued.
    pub(crate) queued: Vec<Write>,
    pub(crate) delivered: BTreeMap<WriteKey, Delivery>,
    /// The destinations that a write has reached, while it is still pending for others.
    reached: BTreeMap<WriteKey, Vec<String>>,
}

impl Outbox {
    pub(crate) fn is_pending(&self, write: &Write) -> bool {
        self.delivered.get(&write.key).is_none_or(|delivery| delivery.version != write.version)
    }

    pub(crate) fn has_queued(&self, key: &WriteKey) -> bool {
        self.queued.iter().any(|write| write.key == *key)
    }

    pub(crate) fn reached(&self, key: &WriteKey) -> Vec<String> {
        self.reached.get(key).cloned().unwrap_or_default()
    }

    /// Asks for the `writes` that are not queued yet. Once all are, the step makes the progress `then`.
    pub(crate) fn after_writing(&self, writes: impl IntoIterator<Item = Write>, then: Progress) -> Progress {
        let new: Vec<Write> = writes.into_iter().filter(|write| !self.has_queued(&write.key)).collect();
        if new.is_empty() { then } else { Progress::Queue(new) }
    }

    /// Returns true if the pull request has been marked as ready at some time.
    pub(crate) fn was_ready(&self) -> bool {
        self.queued.iter().any(|write| write.key.role() == KeyRole::MarksReady)
    }

    /// Returns true if people have been told that this commit is ready.
    pub(crate) fn has_announced(&self, ready: &ShortCommit) -> bool {
        let says_so = |key: &WriteKey| matches!(key, WriteKey::ReadyComment { commit, .. } if commit == ready);
        self.delivered.iter().any(|(key, delivery)| says_so(key) && !delivery.unable)
    }

    /// Returns the round in which people were last told that the work is ready.
    pub(crate) fn last_announced_round(&self) -> Option<usize> {
        let round = |key: &WriteKey| if let WriteKey::ReadyComment { round, .. } = key { Some(*round) } else { None };
        self.delivered.keys().filter_map(round).max()
    }

    /// Returns true if the commit that was last marked as ready had been announced before.
    pub(crate) fn was_ready_again(&self) -> bool {
        let last = self.queued.iter().rfind(|write| write.key.role() == KeyRole::MarksReady);
        last.is_some_and(|write| matches!(write.key, WriteKey::Ready { .. }))
    }

    /// Returns true if the run has decided to give its ticket back to people.
    pub fn handed_over(&self) -> bool {
        self.queued.iter().any(|write| write.key.role() == KeyRole::HandsTicketOver)
    }

    pub(crate) fn awaits_reply(&self, comment: &Comment) -> bool {
        !self.has_queued(&WriteKey::reply_to(&comment.id))
    }

    pub(super) fn apply_queued(&mut self, write: Write) {
        self.queued.push(write);
    }

    /// A delivery that names a destination is only a part of its write, and does not settle it.
    pub(super) fn apply_delivery(&mut self, key: WriteKey, delivery: &Delivery) {
        if delivery.destination.is_empty() {
            self.reached.remove(&key);
            self.delivered.insert(key, delivery.clone());
        } else {
            self.reached.entry(key).or_default().push(delivery.destination.clone());
        }
    }
}
