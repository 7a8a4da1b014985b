//! Judges a role's script, which shows what no test can: it must show the fault without the change, and pass with it.

use atta_text::english;
use atta_wire::{Judged, Proof, Steps, StepsRun};

use crate::model::StepOutcome;
use crate::run::{RoundPart, Run};

/// A shell has these statuses when it cannot start a program.
pub(crate) const NOT_STARTED: [i32; 2] = [126, 127];

/// Returns the script of the role that played last.
pub(super) fn claimed(run: &Run) -> Option<Steps> {
    let output = run.history.parts().rfind(|part| part.role_result().is_some()).map(RoundPart::output)?;
    let [script, shows] = ["script", "shows"].map(|key| output[key].as_str().unwrap_or_default().trim().to_owned());
    (!script.is_empty()).then(|| Steps { script, shows, ..Steps::default() })
}

/// `seen` is the script's run without the change. It is `None` if the proof has no script.
pub fn steps_before(proof: Option<&Proof>, seen: Option<StepsRun>) -> Judged {
    let Some((proof, seen)) = proof.zip(seen) else {
        return StepOutcome::Unscripted.with(english!("evidence.unscripted"));
    };
    let output = &seen.output;
    // A failure alone proves nothing, because the script may only be broken.
    match seen.exit_status {
        Some(0) => Judged { objects: true, ..StepOutcome::Unshown.with(english!("evidence.unshown", output)) },
        Some(status) if seen.is_shown && !NOT_STARTED.contains(&status) => {
            let judged = StepOutcome::Shown.with(english!("evidence.shown", output));
            let steps = proof.steps.clone().map(|steps| Steps { before: Some(seen), after: None, ..steps });
            Judged { proofs: vec![Proof { steps, ..proof.clone() }], ..judged }
        }
        Some(_) | None => {
            Judged { objects: true, ..StepOutcome::Broken.with(english!("evidence.broken_script", output)) }
        }
    }
}

/// Fails evidence that has passed so far, if a script does not pass with the change.
pub fn steps_after(judged: Judged) -> Judged {
    let steps = judged.proofs.iter().filter_map(|proof| proof.steps.as_ref());
    let failed = steps
        .filter_map(|steps| Some((&steps.script, steps.after.as_ref()?)))
        .find(|(_, seen)| seen.exit_status != Some(0));
    match failed {
        Some((script, seen)) => Judged {
            objects: true,
            checks: judged.checks.clone(),
            ..StepOutcome::Fail.with(english!("evidence.script_still_fails", script, output = seen.output))
        },
        None => judged,
    }
}
