//! Which criteria are met, given all reviews so far.

use std::collections::BTreeSet;

use atta_text::message;
use atta_wire::{RoleResult, Task, Ticket};
use schemars::JsonSchema;
use serde::Serialize;

use super::review::{Opinion, asked_in, opinions};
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

/// Returns the criteria as they are before anyone has judged them.
pub fn unjudged(task: &Task) -> Vec<CriterionView> {
    let view = |((owner, text), number): ((&Task, &String), usize)| {
        let item = (!std::ptr::eq(owner, task)).then(|| owner.title.clone());
        CriterionView { number, text: text.clone(), item, met: None, note: None }
    };
    task.criteria_with_owners().zip(1..).map(view).collect()
}

/// Each role's latest review counts, unless the work has changed since. One "not met" outweighs any "met".
///
/// Work on other items does not outdate the review of an item, since atta takes each item's evidence again at the end.
pub fn judged(run: &Run) -> Vec<CriterionView> {
    let mut criteria = unjudged(run.task());
    let (mut tree, mut changed_in, mut heard) = (&run.work.head.tree, BTreeSet::new(), BTreeSet::new());
    let mut outdated = BTreeSet::new();
    for round in run.history.rounds[run.items.rounds_before_edit..].iter().rev() {
        let item = round.path.item();
        if round.tree != *tree {
            changed_in.insert(item.clone());
        }
        tree = &round.tree;
        let is_current = *tree == run.work.head.tree
            || (item.is_some() && !changed_in.contains(&None) && !changed_in.contains(&item));
        let reviews =
            round.parts.iter().filter(|part| part.reviews && part.role_result().is_some_and(RoleResult::is_judgement));
        for part in reviews.filter(|part| heard.insert((&part.role, item.clone()))) {
            let Some((task, before)) = asked_in(run, &round.path) else { continue };
            for (index, Opinion { met, note }) in opinions(&part.output(), task.criteria_with_owners().count()) {
                let criterion = &mut criteria[before + index];
                if !is_current {
                    outdated.insert(criterion.number);
                } else if criterion.met.is_none_or(|known| known && !met) {
                    (criterion.met, criterion.note) = (Some(met), Some(note).filter(|note| !note.is_empty()));
                }
            }
        }
    }

    for criterion in criteria.iter_mut().filter(|one| one.met.is_none() && outdated.contains(&one.number)) {
        criterion.note = Some(message!(run.language(), "acceptance.outdated"));
    }
    criteria
}

/// Returns the tickets that a merge must leave open: each child with a criterion that is not met, and all tickets above it.
pub(crate) fn unfinished_tickets(run: &Run) -> Vec<&Ticket> {
    let open = run.task().criteria_with_owners().zip(judged(run)).filter(|(_, criterion)| criterion.met != Some(true));
    let mut owners: Vec<&Task> = open.map(|((owner, _), _)| owner).collect();
    owners.dedup_by(|one, other| std::ptr::eq(*one, *other));
    let above = run.task().ticket().into_iter().chain(&run.task().groups).filter(|_| !owners.is_empty());
    above.chain(owners.iter().filter_map(|owner| owner.ticket())).collect()
}
