//! A run's work items: the children of its ticket, or else its task.

use atta_text::is_name;
use atta_wire::{Checkpoint, Task};

use super::Run;
use crate::model::path;

impl Run {
    /// Each with its key, as in `items[42]/review`.
    pub fn items(&self) -> Vec<(String, &Task)> {
        let tasks = if self.task.items.is_empty() { std::slice::from_ref(&self.task) } else { &self.task.items };
        let key = |task: &Task| match &task.ticket {
            Some(ticket) if is_name(&ticket.id) => ticket.id.clone(),
            Some(ticket) => atta_wire::digest(&ticket.id)[..8].to_owned(),
            None => "1".to_owned(),
        };
        tasks.iter().map(|task| (key(task), task)).collect()
    }

    /// The key of the one that the run is in, or ended in.
    pub fn item(&self) -> Option<&str> {
        path::item(self.step().or(self.visits.last().map(|visit| visit.path.as_str()))?)
    }

    pub fn item_task(&self, key: &str) -> Option<&Task> {
        self.items().into_iter().find(|(own, _)| own == key).map(|(_, task)| task)
    }

    pub(crate) fn sealed_any(&self) -> bool {
        !self.finished.is_empty()
    }

    /// What new work is squashed onto.
    pub fn parent(&self) -> Checkpoint {
        self.sealed.clone().or(self.published.clone()).unwrap_or_else(|| self.base.checkpoint())
    }

    /// Takes the ticket as it is now. An item whose text has changed is to do again.
    pub(super) fn take_edit(&mut self, mut edited: Task) {
        self.visits_before_edit = self.visits.len();
        let interrupted = self.item().map(str::to_owned);
        let old = if self.task.items.is_empty() { Vec::new() } else { self.items() };
        edited.items.retain(|item| !item.in_review || old.iter().any(|(_, own)| own.ticket == item.ticket));
        let is_changed =
            |own: &Task| edited.items.iter().any(|item| item.ticket == own.ticket && item.digest != own.digest);
        let kept = old.into_iter().filter(|(key, own)| self.finished.contains(key) && !is_changed(own));
        let (finished, mut items): (_, Vec<Task>) = kept.map(|(key, own)| (key, own.clone())).unzip();
        edited.items.retain(|item| !items.iter().any(|own| own.ticket == item.ticket));
        items.append(&mut edited.items);
        (self.finished, self.task) = (finished, Task { language: self.task.language.clone(), items, ..edited });

        let keys: Vec<String> = self.items().into_iter().map(|(key, _)| key).collect();
        self.proofs.retain(|proof| keys.contains(&proof.item));
        // Its unfinished work would otherwise become part of another item's commit.
        if interrupted.is_some() && interrupted.as_ref() != keys.iter().find(|key| !self.finished.contains(*key)) {
            self.head = self.parent();
            self.proofs.retain(|proof| !proof.commit.is_empty());
        }
    }
}
