//! Builds the self-contained order for an open attempt. This decides what a role is shown.

use atta_wire::order::Work;
use atta_wire::{
    BranchOrder, Brief, ChecksOrder, Contested, EvidenceOrder, FailureKind, HandOver, Job, Order, Phase, Proof,
    ProofKind, Task,
};

use crate::definition::{Action, Kind, Selection, Step};
use crate::engine::Context;
use crate::features::pull_request::outbox;
use crate::model::path;
use crate::run::{Attempt, HANDED_OVER, Product, READY, Run, Turn, Visit};

const PUBLISHED: &str =
    "the earlier work is committed for good, so the commit message is for this round's changes only";

pub fn order(run: &Run, attempt: &Attempt, context: &Context) -> Order {
    let earlier = run.attempts[..attempt.number as usize - 1].iter().rev().filter(|other| other.job == attempt.job);
    let branch = || BranchOrder {
        branch: run.branch.clone(),
        former: run.former_branches.clone(),
        cleared: run.cleared.iter().cloned().collect(),
        pull: run.outside.pull.as_ref().map_or(0, |pull| pull.number),
        ticket: run.task.ticket.clone(),
        pull_ended: run.outside.pull_has_ended(),
        failures: earlier.map_while(Attempt::failure).count() as u32,
        ..BranchOrder::default()
    };
    let work = match (attempt.turn, attempt.job) {
        (_, Job::Publish) => {
            let outbox::Owed { push, aside, writes } = outbox::owed(run, context.playbook);
            // Before anything that says that the work is fit for the ticket.
            let commits =
                |write: &atta_wire::Write| [READY, HANDED_OVER].iter().any(|start| write.key.starts_with(start));
            let rereads = run.halting.is_none() && (push || writes.iter().any(commits)) && outbox::minds_ticket(run);
            let digest = if rereads { run.task.digest.clone() } else { String::new() };
            Work::Publish(BranchOrder { push, aside, writes, digest, ..branch() })
        }
        (_, Job::Notify) => Work::Notify(BranchOrder {
            writes: Vec::from_iter(outbox::notice(run, &context.playbook.outlet)),
            ..branch()
        }),
        (_, Job::Adopt) => Work::Adopt(branch()),
        (_, Job::Merge) => Work::Merge(branch()),
        (_, Job::Evidence) => Work::Evidence(evidence(run, context.playbook.flow.find(run.path_of(attempt)))),
        (None, _) => Work::Checks(ChecksOrder {
            fresh: run.trial,
            for_evidence: context.playbook.flow.takes_evidence(),
            observer: run.task.observer.clone(),
            ..ChecksOrder::default()
        }),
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
                    for_evidence: false,
                    observer: String::new(),
                    removed_tests: run.removed_tests(),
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
        track: run.track.clone(),
        path: run.path_of(attempt).to_owned(),
        release: run.release.clone(),
        base: Some(run.base.clone()),
        head: Some(run.head.clone()),
        published: run.published.clone(),
        parent: Some(run.parent()),
        timeout_millis: match context.playbook.flow.find(run.path_of(attempt)).filter(|step| step.is_timed()) {
            Some(_) => context.limits.step_timeout_millis.min(context.millis_left(run).max(1)),
            None => context.limits.step_timeout_millis,
        },
        silence_millis: context.limits.silence_timeout_millis,
        work: Some(work),
    }
}

fn evidence(run: &Run, step: Option<&Step>) -> EvidenceOrder {
    let Some(Kind::Evidence(phase)) = step.map(|step| &step.kind) else { return EvidenceOrder::default() };
    let item = run.item().unwrap_or("1");
    let own = || {
        run.visits
            .iter()
            .filter(|visit| *phase == Phase::Again || path::item(&visit.path).unwrap_or("1") == item)
            .flat_map(|visit| &visit.turns)
    };
    let retired = run.turns().filter(|turn| turn.part.tests).flat_map(Turn::removed_tests).collect();
    let claim = run.last_written().map(Turn::output).unwrap_or_default();
    // Whoever has tried to show it with tests cannot then declare that it needs none.
    let by_tests = |turn: &Turn| !matches!(turn.output()["evidence"].as_str(), Some("refactoring" | "capture"));
    let tried = own()
        .skip_while(|turn| !(turn.part.tests && turn.verdict().as_deref() == Some("done") && by_tests(turn)))
        .any(|turn| turn.verdict().as_deref() == Some("invalid"))
        || own().any(|turn| matches!(turn.verdict().as_deref(), Some("green" | "red")));
    let kind = match claim["evidence"].as_str() {
        Some("refactoring") if !tried => ProofKind::Refactoring,
        Some("capture") if !tried => ProofKind::Captured,
        Some("new_interface") => ProofKind::NewInterface,
        _ => ProofKind::RedGreen,
    };
    let proofs = match phase {
        Phase::Before => {
            let committed = run.proofs.iter().find(|proof| proof.item == item).map(|proof| proof.commit.clone());
            vec![Proof {
                item: item.to_owned(),
                kind: kind.into(),
                commit: committed.unwrap_or_default(),
                ..Proof::default()
            }]
        }
        Phase::After => run.proofs.iter().filter(|proof| proof.item == item).cloned().collect(),
        _ => run.proofs.clone(),
    };
    let from_base = *phase == Phase::Again || run.reference.is_empty();
    let start = if from_base { run.baseline.clone().unwrap_or_default().checks } else { run.reference.clone() };
    let (proved, latest) = run.proved.clone().filter(|_| *phase == Phase::Again).unzip();
    let (removed_tests, latest) = (run.removed_tests(), latest.unwrap_or_default());
    EvidenceOrder { phase: (*phase).into(), start, proofs, retired, proved, latest, removed_tests }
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
    let child = run.item().filter(|_| !run.task.items.is_empty()).and_then(|key| run.item_task(key));
    let players = &context.playbook.cast[&part.role].players;
    let player = players.iter().find(|player| player.lane() == attempt.lane).unwrap_or(&players[0]);
    let mut brief = Brief {
        now: context.now,
        role: part.role.clone(),
        round: part.round,
        may_reject: step.may_reject(),
        task: Some(Task { language: run.task.language.clone(), ..child.unwrap_or(&run.task).clone() }),
        unit: child.map(|_| run.task.clone()),
        in_item: run.item().is_some(),
        replies: run.replies.clone(),
        inputs: inputs.map(|(visit, turn)| hand_over(run, visit, turn)).collect(),
        objections: objections.iter().map(|(visit, turn)| hand_over(run, visit, turn)).collect(),
        contested: contested.collect(),
        assumptions: run.assumptions(),
        circumstances: run
            .circumstances
            .iter()
            .cloned()
            .chain(
                run.proofs
                    .iter()
                    .filter(|_| run.item().is_none())
                    .map(|proof| crate::features::evidence::describe(run, proof)),
            )
            .chain(
                (part.writes && run.item().is_none() && run.parent().commit != run.base.commit)
                    .then(|| PUBLISHED.to_owned()),
            )
            .collect(),
        removed_tests: run.removed_tests(),
        last_failure: last_failure.map(|failure| failure.message.clone()).unwrap_or_default(),
        agent: player.agent.clone(),
        revision: run.revision.iter().filter(|_| !part.reviews).flat_map(|revision| revision.wishes.clone()).collect(),
        conflicts: if part.writes { run.conflicts.clone() } else { Vec::new() },
        budget_usd: player.metered.then(|| context.step_budget(run)),
    };
    if run.task.case.is_some() {
        crate::features::investigation::narrow_down(run, &mut brief);
    }
    brief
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
