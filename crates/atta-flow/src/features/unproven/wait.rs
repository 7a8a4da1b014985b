//! Makes a run wait for the approval of its unproven checks, and takes that approval in.

use std::collections::BTreeMap;

use atta_wire::event::Kind as Event;
use atta_wire::{Approval, Approvals, CheckResult, CheckStatus, Continued, Reply};

use super::text::{self, Gap};
use crate::definition::{Context, PlannedCheck, RunPlan};
use crate::features::branch::is_delivering;
use crate::model::check_results::makes_a_run_wait;
use crate::model::{Change, Halt, HaltReason, Question, StepPath};
use crate::run::{Attempt, AttemptStatus, Position, Run};

const APPROVE: &str = "approve";

fn check_attempts(run: &Run) -> impl DoubleEndedIterator<Item = &Attempt> {
    let has_results = |attempt: &&Attempt| attempt.job.spec().runs_checks && attempt.status == AttemptStatus::Succeeded;
    let is_of_candidate = |attempt: &&Attempt| run.history.round_of(attempt).is_some_and(|round| round.is_contest());
    run.history.attempts.iter().filter(has_results).filter(move |attempt| !is_of_candidate(attempt))
}

/// Returns the latest result of each check that a step has run, with the git tree that it ran on.
fn latest_results<'a>(run: &'a Run, plan: &RunPlan) -> BTreeMap<&'a str, (&'a CheckResult, &'a str)> {
    let (mut latest, mut last_tree) = (BTreeMap::new(), "");
    for (round, part) in check_attempts(run).filter_map(|one| run.history.round_of(one).zip(run.history.part_of(one))) {
        last_tree = round.tree.as_str();
        latest.extend(part.checks().iter().map(|result| (result.name.as_str(), (result, last_tree))));
    }
    // A check with `paths` says nothing about later work for which it did not run.
    for check in plan.checks.iter().filter(|check| check.selective) {
        latest.retain(|name, (_, tree)| *name != check.name || *tree == last_tree);
    }
    latest
}

/// Returns the checks that prove nothing and have no approval in this run. A result on the work replaces the base's.
fn unproven<'a>(run: &'a Run, plan: &'a RunPlan) -> Vec<(&'a PlannedCheck, &'a CheckResult)> {
    let latest = latest_results(run, plan);
    let result = |check: &PlannedCheck| {
        let on_base = run.evidence.baseline.iter().flat_map(|base| &base.checks).find(|one| one.name == check.name);
        let on_base = on_base.filter(|result| check.in_flow && !check.selective && makes_a_run_wait(result));
        latest.get(check.name.as_str()).map(|(result, _)| *result).or(on_base)
    };
    let unapproved =
        plan.checks.iter().filter(|check| !run.evidence.approvals.iter().any(|one| check.is_covered_by(one)));
    unapproved.filter_map(|check| Some((check, result(check)?))).filter(|(_, result)| result.is_unproven()).collect()
}

/// Returns the approval that a person gave for this check in another run.
fn known_approval(check: &PlannedCheck, context: &Context) -> Option<Approval> {
    context.approvals.iter().find(|approval| check.is_covered_by(approval)).cloned()
}

/// Returns true if checks have just ended without sending the work back, so that an agent would be paid next.
fn has_just_checked(run: &Run) -> bool {
    let Some(attempt) = check_attempts(run).next_back() else { return false };
    let is_last = |round: usize| round + 1 == run.history.rounds.len() && run.objections().is_empty();
    attempt.number.get() as usize > run.history.recent.first_attempt && attempt.part.is_none_or(|at| is_last(at.round))
}

/// Makes the run wait if a check proves nothing. Before the work is delivered, it also notes what did not run.
pub(crate) fn between_steps(run: &Run, context: &Context) -> Vec<Change> {
    let (plan, delivering) = (context.plan, is_delivering(run, context.plan));
    if !delivering && (matches!(run.status.position, Position::End(_)) || !has_just_checked(run)) {
        return Vec::new();
    }
    let mut open = unproven(run, plan);
    let mut changes = accept(run, open.iter().filter_map(|(check, _)| known_approval(check, context)).collect());
    open.retain(|(check, _)| known_approval(check, context).is_none());
    let has_change = run.work.changed() && run.item().is_none();
    // After a focused run of a check, its full run is still to come.
    if open.iter().any(|(_, result)| delivering || !result.deferred) {
        let question = Halt::asking(HaltReason::Unproven, text::question(run, &open), &[APPROVE]);
        changes.push(Change::Halt(question.with_text_answer(plan.flow.reenter.is_some() && has_change)));
    } else if delivering && has_change {
        changes.extend(what_did_not_run(run, plan).into_iter().map(Change::Note));
    }
    changes
}

/// Approvals from other runs are recorded too, so that this run's log explains itself.
fn accept(run: &Run, approvals: Vec<Approval>) -> Vec<Change> {
    let mut changes: Vec<Change> = approvals.iter().map(|one| Change::Note(text::accepted(run, one))).collect();
    changes.extend((!approvals.is_empty()).then_some(Change::Record(Event::Accepted(Approvals { approvals }))));
    changes
}

/// An answer in words sends the work back. An approval covers every check that the question listed.
pub(crate) fn after_reply(run: &Run, plan: &RunPlan, by: &str, reply: &Reply) -> Vec<Change> {
    if let Some(reenter) = plan.flow.reenter.as_ref().filter(|_| reply.choice.is_empty()) {
        return vec![Change::go_to(reenter)];
    }
    let approval = |(check, _): (&PlannedCheck, _)| Approval {
        check: check.name.clone(),
        command: check.command.clone(),
        by: by.to_owned(),
    };
    accept(run, unproven(run, plan).into_iter().map(approval).collect())
}

/// Continues a waiting run if people have approved all its unproven checks in other runs.
pub(crate) fn after_sweep(run: &Run, context: &Context) -> Vec<Change> {
    if run.status.question() != Some(Question::Unproven) {
        return Vec::new();
    }
    let known = unproven(run, context.plan).into_iter().map(|(check, _)| known_approval(check, context));
    let approvals: Vec<Approval> = known.collect::<Option<_>>().unwrap_or_default();
    let Some(by) = approvals.first().map(|approval| approval.by.clone()) else { return Vec::new() };
    let reply = Some(Reply { choice: APPROVE.to_owned(), ..Reply::default() });
    let continued = Change::Record(Event::Continued(Continued { by, reply, ..Continued::default() }));
    [continued].into_iter().chain(accept(run, approvals)).collect()
}

/// A run that is resumed instead of approved has to run its latest checks again.
pub(crate) fn step_to_repeat(run: &Run) -> Option<StepPath> {
    let round = check_attempts(run).rev().find_map(|attempt| run.history.round_of(attempt))?;
    (run.status.question() == Some(Question::Unproven)).then(|| round.path.clone())
}

fn what_did_not_run(run: &Run, plan: &RunPlan) -> Vec<String> {
    // A flow that has a step for checks has said this when the run started.
    if plan.checks.is_empty() && !plan.flow.has_check_step() {
        return vec![text::no_check_is_configured(run)];
    }
    let latest = latest_results(run, plan);
    // A ticket's pull request opens before the last review, and the whole checks come after that.
    let may_still_run_whole = plan.flow.defers_checks() && !matches!(run.status.position, Position::End(_));
    let gap = |check: &PlannedCheck| match latest.get(check.name.as_str()) {
        None => (!(check.selective && check.in_flow)).then_some(Gap::NeverRan),
        Some((_, tree)) if *tree != run.work.head.tree => Some(Gap::RanOnEarlierWork),
        Some((result, _)) if result.status() != CheckStatus::Skipped && result.focus.is_empty() => None,
        Some((result, _)) if result.deferred && may_still_run_whole => None,
        Some((result, _)) => Some(if result.deferred { Gap::RanForSomeFiles } else { Gap::LeftToCi }),
    };
    plan.checks.iter().filter_map(|check| Some(text::gap(run, &check.name, gap(check)?))).collect()
}
