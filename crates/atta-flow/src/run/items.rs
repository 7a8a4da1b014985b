//! A run's work items: the children of its ticket, or else its task.

use atta_wire::{Checkpoint, Task};

use super::Run;
use crate::flow::path;
use crate::text::is_name;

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
        let old = std::mem::take(&mut self.task.items);
        let is_listed = |items: &[Task], item: &Task| items.iter().any(|own| own.ticket == item.ticket);
        // Those that atta has finished have left the tracker's list of children to do.
        let before = Self { task: Task { items: old.clone(), ..self.task.clone() }, ..Self::default() };
        let finished = before
            .items()
            .into_iter()
            .filter(|(key, item)| !old.is_empty() && self.finished.contains(key) && !is_listed(&edited.items, item));
        let kept: Vec<(String, Task)> = finished.map(|(key, item)| (key, item.clone())).collect();
        self.finished = kept.iter().map(|(key, _)| key.clone()).collect();
        edited.items.splice(..0, kept.into_iter().map(|(_, item)| item));
        self.task = Task { language: self.task.language.clone(), ..edited };
    }
}
