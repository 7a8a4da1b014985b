//! Verdicts on a task's acceptance criteria. A criterion is met only if a reviewer has said so of the present work.

mod review;
#[cfg(test)]
mod tests;
pub(crate) mod text;

use std::collections::BTreeSet;

use atta_wire::{Task, Ticket};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use self::review::raise_unmet;
use self::review::{Opinion, has_judged, opinions};
use crate::features::review::gates::say;
use crate::model::path;
use crate::run::Run;

/// An acceptance criterion, and what the reviewers found.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct CriterionView {
    pub number: usize,
    pub text: String,
    /// The title of the child ticket that it belongs to. It is null for the task's own criteria.
    pub item: Option<String>,
    /// It is null if no reviewer has judged the criterion on the work as it is now.
    pub met: Option<bool>,
    pub note: Option<String>,
}

impl CriterionView {
    pub fn status(&self) -> &'static str {
        match self.met {
            Some(true) => "met",
            Some(false) => "not met",
            None => "not judged",
        }
    }

    pub fn label(&self) -> String {
        self.item.as_ref().map_or_else(|| self.text.clone(), |item| format!("({item}) {}", self.text))
    }
}

/// A task's own criteria and then its children's, each with the task that has it. Reviewers number them in this order.
pub(crate) fn with_owners(task: &Task) -> impl Iterator<Item = (&Task, &String)> {
    [task].into_iter().chain(&task.items).flat_map(|owner| owner.criteria.iter().map(move |text| (owner, text)))
}

/// The criteria before anyone has judged them.
pub fn unjudged(task: &Task) -> Vec<CriterionView> {
    let view = |((owner, text), number): ((&Task, &String), usize)| {
        let item = (!std::ptr::eq(owner, task)).then(|| owner.title.clone());
        CriterionView { number, text: text.clone(), item, met: None, note: None }
    };
    with_owners(task).zip(1..).map(view).collect()
}

/// The task whose criteria a reviewer in this step is asked about, and how many of the run's criteria come before them.
fn asked_in<'a>(run: &'a Run, step: &str) -> Option<(&'a Task, usize)> {
    let Some(key) = path::item(step).filter(|_| !run.task.items.is_empty()) else { return Some((&run.task, 0)) };
    let index = run.items().iter().position(|(own, _)| own == key)?;
    let before: usize = run.task.items[..index].iter().map(|item| item.criteria.len()).sum();
    Some((&run.task.items[index], run.task.criteria.len() + before))
}

/// Each role's latest review counts, unless the work has changed since. One "not met" outweighs any "met".
///
/// Work on other items does not outdate the review of an item, since atta takes each item's evidence again at the end.
pub fn judged(run: &Run) -> Vec<CriterionView> {
    let mut criteria = unjudged(&run.task);
    let (mut tree, mut changed_in, mut heard) = (&run.head.tree, BTreeSet::new(), BTreeSet::new());
    let mut outdated = BTreeSet::new();
    for visit in run.visits[run.visits_before_edit..].iter().rev() {
        let item = path::item(&visit.path);
        if visit.tree != *tree {
            changed_in.insert(item);
        }
        tree = &visit.tree;
        let is_current =
            *tree == run.head.tree || (item.is_some() && !changed_in.contains(&None) && !changed_in.contains(&item));
        let reviews = visit.turns.iter().filter(|turn| turn.part.reviews && turn.result().is_some_and(has_judged));
        for turn in reviews.filter(|turn| heard.insert((&turn.part.role, item))) {
            let Some((task, before)) = asked_in(run, &visit.path) else { continue };
            for (index, Opinion { met, note }) in opinions(&turn.output(), with_owners(task).count()) {
                let criterion = &mut criteria[before + index];
                if !is_current {
                    outdated.insert(criterion.number);
                } else if criterion.met.is_none_or(|known| known && !met) {
                    (criterion.met, criterion.note) = (Some(met), Some(note).filter(|note| !note.is_empty()));
                }
            }
        }
    }
    let changed = say(run, "the work has changed since it was reviewed", "レビューの後に変更されました");
    for criterion in criteria.iter_mut().filter(|one| one.met.is_none() && outdated.contains(&one.number)) {
        criterion.note = Some(changed.to_owned());
    }
    criteria
}

/// The tickets that a merge must leave open: each child with a criterion that is not met, and all tickets above it.
pub(crate) fn unfinished_tickets(run: &Run) -> Vec<&Ticket> {
    let open = with_owners(&run.task).zip(judged(run)).filter(|(_, criterion)| criterion.met != Some(true));
    let mut owners: Vec<&Task> = open.map(|((owner, _), _)| owner).collect();
    owners.dedup_by(|one, other| std::ptr::eq(*one, *other));
    let above = run.task.ticket.iter().chain(&run.task.groups).filter(|_| !owners.is_empty());
    above.chain(owners.iter().filter_map(|owner| owner.ticket.as_ref())).collect()
}
