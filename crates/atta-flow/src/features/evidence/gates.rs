//! The gates `test-problem` and `capture`.

use atta_text::english;
use atta_wire::ProofKind;

use crate::model::{Progress, StepOutcome};
use crate::run::{RoundPart, Run};

/// Sends the work back to the test author if the implementer says that the tests are wrong.
pub(crate) fn test_problem(run: &Run) -> Progress {
    match run.last_written().and_then(RoundPart::test_problem) {
        Some(problem) => Progress::objection(StepOutcome::Raised, english!("evidence.objection", problem)),
        None => Progress::outcome(StepOutcome::None, ""),
    }
}

/// Decides whether an agent has to observe the change, because no test can show it.
pub(crate) fn capture(run: &Run) -> Progress {
    let item = run.item();
    let mut proofs = run.evidence.proofs.iter().filter(|proof| item.as_ref().is_none_or(|item| *item == proof.item));
    Progress::outcome(
        if proofs.any(|proof| proof.kind() == ProofKind::Captured) {
            StepOutcome::Needed
        } else {
            StepOutcome::Unneeded
        },
        "",
    )
}
