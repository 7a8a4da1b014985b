//! Builds the self-contained order for an open attempt. This decides what a role is shown.

use atta_wire::order::Work;
use atta_wire::{BranchOrder, Brief, ChecksOrder, Contested, FailureKind, HandOver, Job, Order};

use crate::decide::Context;
use crate::flow::{Action, Selection, Step};
use crate::pull::outbox;
use crate::run::{Attempt, Product, Run, Turn, Visit};

const PUBLISHED: &str = "the earlier work is published, so the commit message is for this round's changes only";

pub fn order(run: &Run, attempt: &Attempt, context: &Context) -> Order {
    let earlier = run.attempts[..attempt.number as usize - 1].iter().rev().filter(|other| other.job == attempt.job);
    let branch = || BranchOrder {
        branch: run.branch.clone(),
        former: run.former_branches.clone(),
        cleared: run.cleared.iter().cloned().collect(),
        pull: run.outside.pull.as_ref().map_or(0, |pull| pull.number),
        ticket: run.task.ticket.clone(),
        failures: earlier.map_while(Attempt::failure).count() as u32,
        ..BranchOrder::default()
    };
    let work = match (attempt.turn, attempt.job) {
        (_, Job::Publish) => {
            let outbox::Owed { push, writes } = outbox::owed(run, context.playbook);
            Work::Publish(BranchOrder { push, writes, ..branch() })
        }
        (_, Job::Notify) => Work::Notify(BranchOrder {
            writes: Vec::from_iter(outbox::notice(run, &context.playbook.outlet)),
            ..branch()
        }),
        (_, Job::Adopt) => Work::Adopt(branch()),
        (_, Job::Merge) => Work::Merge(branch()),
        (None, _) => Work::Checks(ChecksOrder { fresh: run.trial, ..ChecksOrder::default() }),
        (Some((visit, turn)), _) => {
            let visit = &run.visits[visit];
            let step = context.playbook.flow.find(&visit.path).expect("a run is in a step of its own flow");
            match &step.actions()[turn] {
                Action::Checks(selection) => Work::Checks(ChecksOrder {
                    names: match selection {
                        Selection::All | Selection::Focused => Vec::new(),
                        Selection::Named(names) => names.clone(),
                        Selection::Deferred => run.deferred_checks(),
                    },
                    focused: *selection == Selection::Focused,
                    fresh: false,
                    baseline: Some(run.baseline.clone().unwrap_or_default()),
                }),
                Action::Role(_) => Work::Role(brief(run, attempt, step, &visit.turns[turn], context)),
            }
        }
    };
    Order {
        repo: run.repo.clone(),
        run: run.id.clone(),
        attempt: attempt.number,
        flow: run.flow.clone(),
        path: run.path_of(attempt).to_owned(),
        release: run.release.clone(),
        base: Some(run.base.clone()),
        head: Some(run.head.clone()),
        published: run.published.clone(),
        timeout_millis: context.limits.step_timeout_millis,
        silence_millis: context.limits.silence_timeout_millis,
        work: Some(work),
    }
}

fn brief(run: &Run, attempt: &Attempt, step: &Step, turn: &Turn, context: &Context) -> Brief {
    let part = &turn.part;
    let objections = if part.reviews { Vec::new() } else { run.objections() };
    let inputs = context.playbook.flow.inputs(run.path_of(attempt));
    let inputs = inputs
        .iter()
        .filter_map(|input| run.latest(input))
        .flat_map(|visit| visit.turns.iter().map(move |turn| (visit, turn)));
    let inputs = inputs.filter(|(_, turn)| {
        !turn.part.skipped && !objections.iter().any(|(_, objection)| std::ptr::eq(*turn, *objection))
    });
    let contested = run.disputes.iter().filter_map(|(id, dispute)| {
        let finding = run.finding(id).filter(|finding| finding.role == part.role)?;
        Some(Contested { finding: Some(finding.clone()), reason: dispute.reason.clone() })
    });
    let earlier = run.attempts[..attempt.number as usize - 1].iter().rev().filter(|other| other.turn == attempt.turn);
    let last_failure =
        earlier.filter_map(Attempt::failure).find(|failure| failure.kind() != FailureKind::Lost && !failure.passes());
    let players = &context.playbook.cast[&part.role].players;
    let player = players.iter().find(|player| player.lane() == attempt.lane).unwrap_or(&players[0]);
    Brief {
        role: part.role.clone(),
        round: part.round,
        may_reject: step.may_reject(),
        task: Some(run.task.clone()),
        replies: run.replies.clone(),
        inputs: inputs.map(|(visit, turn)| hand_over(run, visit, turn)).collect(),
        objections: objections.iter().map(|(visit, turn)| hand_over(run, visit, turn)).collect(),
        contested: contested.collect(),
        assumptions: run.assumptions.clone(),
        circumstances: run
            .circumstances
            .iter()
            .cloned()
            .chain((part.writes && run.published.is_some()).then(|| PUBLISHED.to_owned()))
            .collect(),
        last_failure: last_failure.map(|failure| failure.message.clone()).unwrap_or_default(),
        agent: player.agent.clone(),
        revision: run.revision.iter().filter(|_| !part.reviews).flat_map(|revision| revision.wishes.clone()).collect(),
        conflicts: if part.writes { run.conflicts.clone() } else { Vec::new() },
        budget_usd: player.metered.then(|| context.usd_left(run)),
    }
}

fn hand_over(run: &Run, visit: &Visit, turn: &Turn) -> HandOver {
    let mut hand_over = HandOver {
        step: visit.path.clone(),
        role: turn.part.role.clone(),
        summary: turn.summary().unwrap_or_default(),
        notes: turn.notes.clone(),
        ..HandOver::default()
    };
    match &turn.product {
        Some(Product::Role(result)) => {
            hand_over.findings =
                result.findings.iter().filter(|finding| !run.waived.contains(&finding.id)).cloned().collect();
            hand_over.output.clone_from(&result.output);
        }
        Some(Product::Checks(result)) => hand_over.checks.clone_from(&result.checks),
        Some(Product::Judged(judged)) => {
            (hand_over.findings, hand_over.checks) = (judged.findings.clone(), judged.checks.clone())
        }
        None => {}
    }
    hand_over
}
