//! Adds what the network has refused a command to its log and to its judgement.

use atta_net::Refusal;

use crate::queue::attempt::ActiveAttempt;

/// More lines would push the command's own error out of the end of its log, which people and roles are shown.
const MOST_SHOWN: usize = 4;

/// Returns the lines for the end of the command's log, and adds them to the transcript.
pub(super) fn explain(attempt: &ActiveAttempt, refusals: &[Refusal]) -> String {
    refusals.iter().for_each(|refusal| attempt.transcript.say(&refusal.explanation()));
    refusals.iter().take(MOST_SHOWN).map(|refusal| refusal.explanation() + "\n").collect()
}

/// Returns the refusals that count as denials, so that a failure that one has caused is never excused as known.
pub(super) fn causes(refusals: &[Refusal], output: &str) -> Vec<String> {
    atta_net::possible_causes(refusals, output).take(MOST_SHOWN).map(Refusal::explanation).collect()
}
