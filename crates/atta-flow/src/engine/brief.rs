//! Decides what a role is shown of its run.

use atta_wire::{Brief, Contested, FailureKind, Task};

use super::budget;
use crate::definition::{Context, Step};
use crate::features;
use crate::model::StepOutcome;
use crate::run::{Attempt, Round, RoundPart, Run};

pub(super) fn brief(run: &Run, attempt: &Attempt, step: &Step, context: &Context) -> Option<Brief> {
    let (round, part) = run.history.round_of(attempt).zip(run.history.part_of(attempt))?;
    let agents = &context.plan.roles.get(&part.role)?.agents;
    let agent = agents.iter().find(|agent| agent.lane() == attempt.lane).or(agents.first())?;
    // A reviewer judges independently, so it is not shown why the work was sent back.
    let objections = if part.reviews { Vec::new() } else { run.objections() };
    let mut inputs = run.latest_results(&context.plan.flow.inputs(&round.path));
    inputs.retain(|(_, input)| !input.skipped && !objections.iter().any(|(_, other)| std::ptr::eq(*input, *other)));
    let hand_overs =
        |parts: &[(&Round, &RoundPart)]| parts.iter().map(|(round, part)| run.hand_over(round, part)).collect();
    let child = run.item().filter(|_| run.items.has_children()).and_then(|key| run.items.get(&key));
    let revision = run.dialogue.revision.as_ref().filter(|_| !part.reviews);
    let mut brief = Brief {
        now: context.now.0,
        role: part.role.clone(),
        round: part.round,
        may_reject: step.has_outcome(&StepOutcome::Reject),
        task: Some(Task { language: run.task().language.clone(), ..child.unwrap_or(run.task()).clone() }),
        unit: child.map(|_| run.task().clone()),
        in_item: run.item().is_some(),
        replies: run.dialogue.replies.clone(),
        inputs: hand_overs(&inputs),
        objections: hand_overs(&objections),
        contested: contested(run, &part.role),
        assumptions: run.dialogue.assumptions(),
        circumstances: run
            .dialogue
            .notes
            .iter()
            .filter(|note| note.shown_to_roles)
            .map(|note| note.text.clone())
            .collect(),
        removed_tests: run.removed_tests(),
        test_owners: part.writes.then(|| run.evidence.test_owners.clone()),
        last_failure: last_failure(run, attempt).unwrap_or_default(),
        agent: agent.agent.clone(),
        revision: revision.map(|revision| revision.wishes.clone()).unwrap_or_default(),
        conflicts: if part.writes { run.work.conflicts.clone() } else { Vec::new() },
        budget_usd: agent.metered.then(|| budget::session_usd(run, context)),
        run_money: Some(budget::run_money(run, context)),
        ..Brief::default()
    };
    features::adjust_brief(run, context.plan, round, part, &mut brief);
    Some(brief)
}

/// Returns the findings of `role` that a writing role disputes.
fn contested(run: &Run, role: &str) -> Vec<Contested> {
    let own = run.review.disputes.iter().filter_map(|(id, dispute)| {
        let finding = run.review.finding(id).filter(|finding| finding.role == role)?;
        Some(Contested { finding: Some(finding.clone()), reason: dispute.reason.clone() })
    });
    own.collect()
}

/// Returns the last failure of this part that the agent could have avoided.
fn last_failure(run: &Run, attempt: &Attempt) -> Option<String> {
    let earlier = run.history.attempts_before(attempt).filter(|other| other.part == attempt.part);
    let mut failures = earlier.filter_map(Attempt::failure);
    let failure = failures.find(|failure| {
        ![FailureKind::Lost, FailureKind::Steered].contains(&failure.kind()) && !failure.is_postponement()
    })?;
    Some(failure.message.clone())
}
