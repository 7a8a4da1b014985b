//! Builds the order for an open attempt. With the blobs that it names, an order is all that a worker needs.

use atta_wire::order::Work;
use atta_wire::{ChecksOrder, Order};

use super::brief::brief;
use super::budget;
use crate::definition::{Action, Context, Selection, Step};
use crate::features;
use crate::model::Job;
use crate::run::{Attempt, Run};

/// The order has no work if the flow lacks the attempt's step. Its worker then reports a failure.
pub fn order(run: &Run, attempt: &Attempt, context: &Context) -> Order {
    let step = run.history.round_of(attempt).and_then(|round| context.plan.flow.find(&round.path));
    let candidate = run.history.part_of(attempt).map_or(0, |part| part.candidate);
    let index = attempt.part.map(|at| if candidate > 0 { 0 } else { at.part });
    let member = step.zip(index).and_then(|(step, index)| Some((step, step.actions().get(index)?)));
    let work = match member {
        Some(_) if candidate > 0 && attempt.job == Job::Checks => {
            let mut order = checks(run, &Selection::Focused);
            order.removed_tests.extend(features::removed_by_candidate(run, candidate));
            Some(Work::Checks(order))
        }
        Some((step, Action::Role(_))) => brief(run, attempt, step, context).map(Work::Role),
        Some((_, Action::Checks(selection))) => Some(Work::Checks(checks(run, selection))),
        None => features::work_for(run, context.plan, attempt, step),
    };
    let timeout_millis = match step.is_some_and(Step::is_timed) {
        true => context.limits.step_timeout_millis.min(budget::millis_left(run, context).max(1)),
        false => context.limits.step_timeout_millis,
    };
    let mut order = Order {
        repo: run.header.repo.to_string(),
        run: run.header.id.to_string(),
        attempt: attempt.number.get(),
        flow: run.header.flow.clone(),
        track: run.placement.track.clone(),
        path: run.path_of(attempt),
        release: run.placement.release.to_string(),
        base: Some(run.work.base.clone()),
        head: Some(run.contest.work_of(candidate).unwrap_or(&run.work.head).clone()),
        published: run.work.published.clone(),
        parent: Some(run.work.parent()),
        approved_setups: run.work.approved_setups.clone(),
        takes_increments: true,
        timeout_millis,
        silence_millis: context.limits.silence_timeout_millis,
        work,
        seal: run.header.seal.clone().map(|seal| atta_wire::Seal { hidden: String::new(), ..seal }),
    };
    if attempt.job == Job::Grade {
        features::adjust_order(run, &mut order);
    }
    order
}

fn checks(run: &Run, selection: &Selection) -> ChecksOrder {
    // The whole command must find the tests that proved the change with the focused one.
    let proved = run.evidence.proved.iter().filter(|proved| proved.work.tree == run.work.head.tree);
    ChecksOrder {
        passed: proved.flat_map(|proved| proved.checks.clone()).collect(),
        names: match selection {
            Selection::All | Selection::Focused => Vec::new(),
            Selection::Named(names) => names.clone(),
            Selection::Deferred => run.deferred_checks(),
        },
        focused: *selection == Selection::Focused,
        removed_tests: run.removed_tests(),
        baseline: Some(run.evidence.baseline.clone().unwrap_or_default()),
        ..ChecksOrder::default()
    }
}
