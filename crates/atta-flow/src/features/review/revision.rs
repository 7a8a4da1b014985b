//! A revision: a change that a person asks for after the work was delivered, and the roles that take part in it.

use atta_text::{english, suggest};
use atta_wire::event::Kind as Event;
use atta_wire::{Cast, Continued, Heard, Problem, Revision, State};

use super::text::{self, Why};
use crate::definition::{Action, RunPlan, Step};
use crate::model::Change;
use crate::run::Run;

/// A revision that changes up to this many lines is small.
const SMALL: u64 = 20;

/// `is_offered` says that the run is only following its pull request, so it can be revised although it is running.
pub(crate) fn start(
    run: &Run,
    plan: &RunPlan,
    by: &str,
    revision: Revision,
    is_offered: bool,
) -> Result<Vec<Change>, Problem> {
    let flow = &plan.flow;
    let Some(reenter) = &flow.reenter else {
        return Err(Problem::new(
            english!("refusal.no_revisions", flow = run.header.flow),
            english!("refusal.no_revisions_hint"),
        ));
    };
    check(run, plan, &revision, is_offered)?;
    let later = flow.reachable(reenter).into_iter().filter_map(|name| flow.steps.get(name)).flat_map(Step::with_called);
    let later_roles: Vec<&str> = later.flat_map(Step::actions).filter_map(Action::role).collect();
    let from =
        if revision.roles.iter().all(|role| later_roles.contains(&role.as_str())) { reenter } else { &flow.start };
    let heard = Heard { ids: revision.comments.iter().map(|comment| comment.id.clone()).collect() };
    let continued = Continued { by: by.to_owned(), revision: Some(revision), steered: true, ..Continued::default() };
    Ok(vec![Change::Record(Event::Heard(heard)), Change::Record(Event::Continued(continued)), Change::go_to(from)])
}

fn check(run: &Run, plan: &RunPlan, revision: &Revision, is_offered: bool) -> Result<(), Problem> {
    let id = &run.header.id;
    if run.state() == State::Running && !is_offered {
        Err(run.refusal(english!("refusal.still_running"), english!("refusal.revise_later_hint", id)))
    } else if run.state() == State::Waiting && !is_offered {
        Err(run.refusal(english!("refusal.answer_first"), english!("refusal.answer_first_hint", id)))
    } else if run.item().is_some() || has_items_left(run, plan) {
        Err(run.refusal(english!("refusal.items_unfinished"), english!("refusal.items_unfinished_hint", id)))
    } else if let Some(role) = revision.roles.iter().find(|role| !plan.roles.contains_key(*role)) {
        Err(Problem::new(english!("refusal.unknown_role", role), suggest(role, plan.roles.keys().map(String::as_str))))
    } else if revision.roles.is_empty() && revision.with_text().next().is_none() {
        Err(Problem::new(english!("refusal.empty_revision"), english!("refusal.empty_revision_hint")))
    } else {
        Ok(())
    }
}

/// A revision starts at `reenter`, so it would skip the work items that the run has not reached yet.
fn has_items_left(run: &Run, plan: &RunPlan) -> bool {
    let later = plan.flow.reenter.as_ref().map(|reenter| plan.flow.reachable(reenter)).unwrap_or_default();
    // A person may have resumed the run past its items on purpose.
    let is_past_items = run.step().is_none_or(|step| later.contains(step.outermost()));
    plan.flow.has_work_items() && run.items.next_unfinished().is_some() && !is_past_items
}

/// Returns true if the revision leaves this role out. A role that the work is sent back to always takes part.
pub(crate) fn skips(run: &Run, plan: &RunPlan, role: &str) -> bool {
    run.dialogue.revision.as_ref().is_some_and(|revision| {
        let is_left_out = revision.roles.as_ref().is_some_and(|roles| !roles.iter().any(|own| own == role));
        is_left_out && (plan.is_reviewer(role) || (revision.named && run.objections().is_empty()))
    })
}

/// Chooses the reviewers, at the first review of a revision for which the person has named no roles.
pub(crate) fn before_round(run: &Run, plan: &RunPlan, step: &Step) -> Vec<Change> {
    let Some(revision) = run.dialogue.revision.as_ref().filter(|revision| revision.roles.is_none()) else {
        return Vec::new();
    };
    let roles = step.actions().iter().filter_map(Action::role);
    let reviewers: Vec<String> = roles.filter(|role| plan.is_reviewer(role)).map(str::to_owned).collect();
    if reviewers.is_empty() {
        return Vec::new();
    }
    let claim = run.last_written().map(|part| part.output()["revision"].clone()).unwrap_or_default();
    let spelled_out = claim["spelled_out"].as_bool().unwrap_or(revision.precise);
    let is_concerned =
        |role: &&String| claim["concerns"].as_array().is_some_and(|roles| roles.iter().any(|own| own == *role));
    let concerned: Vec<String> = reviewers.iter().filter(is_concerned).cloned().collect();
    let (roles, why) = if run.last_written().is_some_and(|part| !part.removed_tests().is_empty()) {
        (reviewers, Why::RemovesTests)
    } else if revision.lines <= SMALL && spelled_out && run.open_findings().iter().all(|finding| !finding.must_fix()) {
        (Vec::new(), Why::SmallAndExact)
    } else if revision.lines <= SMALL {
        (reviewers, Why::TookJudgement)
    } else if concerned.is_empty() {
        (reviewers, Why::Large)
    } else {
        (concerned, Why::LargeForSome)
    };
    let text = text::chosen_reviewers(run, &roles, why, revision.lines);
    vec![Change::Note(text), Change::Record(Event::Cast(Cast { roles }))]
}
