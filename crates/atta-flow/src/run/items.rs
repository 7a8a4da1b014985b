//! A run's task and its work items. The items are the children of its ticket, or else the task itself.

use std::collections::BTreeSet;

use atta_text::is_name;
use atta_wire::{Left, Started, Task, TicketNews};

use crate::model::ItemKey;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Items {
    pub task: Task,
    pub finished: BTreeSet<ItemKey>,
    /// The ticket as it is after an edit, until a person has said what to do about the edit.
    pub edited: Option<Task>,
    /// The run must leave its ticket alone.
    pub(crate) ticket_closed: bool,
    /// The run of another colony that has taken the ticket over, or an empty text.
    pub taken_by: String,
    /// This many rounds worked on an earlier text of the ticket.
    pub(crate) rounds_before_edit: usize,
}

fn key_of(task: &Task) -> ItemKey {
    match task.ticket() {
        Some(ticket) if is_name(&ticket.id) => ItemKey::from(&ticket.id),
        Some(ticket) => format!("{:.8}", atta_wire::digest(&ticket.id)).into(),
        None => ItemKey::only(),
    }
}

impl Items {
    pub(crate) fn has_children(&self) -> bool {
        !self.task.items.is_empty()
    }

    pub fn all(&self) -> impl Iterator<Item = (ItemKey, &Task)> {
        let tasks = if self.has_children() { &self.task.items } else { std::slice::from_ref(&self.task) };
        tasks.iter().map(|task| (key_of(task), task))
    }

    pub fn get(&self, key: &str) -> Option<&Task> {
        self.all().find(|(own, _)| *own == key).map(|(_, task)| task)
    }

    pub(crate) fn next_unfinished(&self) -> Option<ItemKey> {
        self.all().map(|(key, _)| key).find(|key| !self.finished.contains(key))
    }

    pub(super) fn new(started: &Started) -> Self {
        Self { task: started.task.clone().unwrap_or_default(), ..Self::default() }
    }

    pub(super) fn apply_left(&mut self, left: &Left) {
        self.finished.extend((!left.finished.is_empty()).then(|| ItemKey::from(&left.finished)));
    }

    pub(super) fn apply_news(&mut self, news: &TicketNews) {
        (self.ticket_closed, self.edited) = (news.closed, news.edited.clone());
        self.taken_by.clone_from(&news.taken_by);
        if !news.last_digest.is_empty() {
            self.task.digest.clone_from(&news.last_digest);
        }
    }

    /// A person who continues the run may have reopened the ticket. The next poll says so if not.
    pub(super) fn apply_continued(&mut self) {
        self.ticket_closed = false;
    }

    /// Keeps the old text, and remembers the edit's digest so that the run does not ask about it again.
    pub(super) fn ignore_edit(&mut self) {
        self.task.digest = self.edited.take().unwrap_or_default().digest;
    }

    /// Takes the edited ticket as the task. A finished item whose text has changed must be done again.
    pub(super) fn take_edit(&mut self, rounds: usize) {
        let Some(mut edited) = self.edited.take() else { return };
        let old: Vec<(ItemKey, &Task)> = self.all().filter(|_| self.has_children()).collect();
        edited.items.retain(|item| !item.in_review || old.iter().any(|(_, own)| own.ticket() == item.ticket()));
        let is_changed =
            |own: &Task| edited.items.iter().any(|item| item.ticket() == own.ticket() && item.digest != own.digest);
        let kept = old.into_iter().filter(|(key, own)| self.finished.contains(key) && !is_changed(own));
        let (finished, mut items): (_, Vec<Task>) = kept.map(|(key, own)| (key, own.clone())).unzip();
        edited.items.retain(|item| !items.iter().any(|own| own.ticket() == item.ticket()));
        items.append(&mut edited.items);
        let Task { language, attachments, unread, facts, .. } = self.task.clone();
        self.task = Task { language, attachments, unread, facts, items, ..edited };
        (self.finished, self.rounds_before_edit) = (finished, rounds);
    }
}
