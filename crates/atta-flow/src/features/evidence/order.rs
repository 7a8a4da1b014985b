//! Builds the order for an `evidence` step.

use atta_wire::{CheckResult, EvidenceOrder, EvidencePhase, Proof, ProofKind, Verdict};

use super::lint;
use crate::definition::{Builtin, RunPlan};
use crate::model::{ItemKey, StepOutcome};
use crate::run::{RoundPart, Run};

/// Returns `None` if `step` is not an `evidence` step.
pub(crate) fn order(run: &Run, plan: &RunPlan, step: &Builtin) -> Option<EvidenceOrder> {
    let &Builtin::Evidence(phase) = step else { return None };
    let (evidence, item) = (&run.evidence, run.item().unwrap_or_else(ItemKey::only));
    let mut own_proofs = evidence.proofs.iter().filter(|proof| item == proof.item);
    let proofs = match phase {
        EvidencePhase::Before => {
            let commit = own_proofs.next().map(|proof| proof.commit.clone()).unwrap_or_default();
            let kind = if plan.checks.is_empty() { ProofKind::Captured } else { claimed_kind(run, &item) };
            vec![Proof {
                item: item.to_string(),
                kind: kind.into(),
                commit,
                findings: lint::claimed(run),
                ..Proof::default()
            }]
        }
        EvidencePhase::Steps => {
            own_proofs.map(|proof| Proof { steps: super::steps::claimed(run), ..proof.clone() }).collect()
        }
        EvidencePhase::After => own_proofs.cloned().collect(),
        EvidencePhase::Again | EvidencePhase::Unspecified => evidence.proofs.clone(),
    };
    let start = results_at_start(run, phase);
    let proved = evidence.proved.clone().filter(|_| starts_from_base(phase));
    let (proved, latest) = proved.map(|proved| (proved.work, proved.checks)).unzip();
    Some(EvidenceOrder {
        phase: phase.into(),
        start,
        proofs,
        retired: run.history.parts().filter(|part| part.tests).flat_map(RoundPart::removed_tests).collect(),
        proved,
        latest: latest.unwrap_or_default(),
        removed_tests: run.removed_tests(),
        focused: plan.flow.defers_checks(),
        test_owners: Some(evidence.test_owners.clone()),
    })
}

/// Where the item before ran a check only for some files, the result on the base stands for the whole check.
fn results_at_start(run: &Run, phase: EvidencePhase) -> Vec<CheckResult> {
    let reference = if starts_from_base(phase) { &[][..] } else { &run.evidence.reference };
    let ran_whole = |name: &str| reference.iter().any(|result| result.name == name && result.is_whole());
    let on_base = run.evidence.baseline.iter().flat_map(|base| &base.checks).filter(|result| !ran_whole(&result.name));
    on_base.chain(reference).cloned().collect()
}

/// Returns true if the phase compares the whole work with the base, and not one work item with the item before.
pub fn starts_from_base(phase: EvidencePhase) -> bool {
    match phase {
        EvidencePhase::Again => true,
        EvidencePhase::Before | EvidencePhase::Steps | EvidencePhase::After | EvidencePhase::Unspecified => false,
    }
}

fn claim_of(part: &RoundPart) -> ProofKind {
    match part.output()["evidence"].as_str() {
        Some("refactoring") => ProofKind::Refactoring,
        Some("linter") => ProofKind::Linted,
        Some("capture") => ProofKind::Captured,
        Some("new_interface") => ProofKind::NewInterface,
        Some(_) | None => ProofKind::RedGreen,
    }
}

pub fn needs_no_new_test(kind: ProofKind) -> bool {
    match kind {
        ProofKind::Refactoring | ProofKind::Captured | ProofKind::Linted => true,
        ProofKind::RedGreen | ProofKind::NewInterface | ProofKind::ExitStatus | ProofKind::Unspecified => false,
    }
}

/// An author who has tried to prove the item with tests cannot then claim that it needs none.
fn claimed_kind(run: &Run, item: &ItemKey) -> ProofKind {
    let rounds = run.history.rounds.iter().filter(|round| round.path.item().unwrap_or_else(ItemKey::only) == *item);
    let parts = || rounds.clone().flat_map(|round| &round.parts);
    let ended_in = |part: &RoundPart, outcome| part.verdict() == Some(outcome);
    let wrote_tests =
        |part: &RoundPart| part.tests && part.has_verdict(Verdict::Done) && !needs_no_new_test(claim_of(part));
    let has_tried = parts().skip_while(|part| !wrote_tests(part)).any(|part| ended_in(part, StepOutcome::Invalid))
        || parts().any(|part| ended_in(part, StepOutcome::Green) || ended_in(part, StepOutcome::Red));
    let claim = run.last_written().map_or(ProofKind::RedGreen, claim_of);
    if has_tried && needs_no_new_test(claim) { ProofKind::RedGreen } else { claim }
}
