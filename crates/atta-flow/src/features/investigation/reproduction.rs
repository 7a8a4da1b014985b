//! The command with which a role has reproduced the bug, and what happened when atta ran it.

use atta_wire::Reproduction;
use serde_json::Value;

use super::evidence::text;
use crate::features::evidence::NOT_STARTED;
use crate::run::{RoundPart, Run};

/// Returns the command that a role's `output` gives. The worker fills in the rest.
pub fn claimed_reproduction(output: &Value) -> Option<Reproduction> {
    let [command, shows] = ["command", "shows"].map(|key| text(&output["reproduction"][key]));
    (!command.is_empty()).then(|| Reproduction { command, shows, ..Reproduction::default() })
}

/// A failure alone proves nothing, because the command may only be broken.
pub(super) fn succeeded(tried: &Reproduction) -> bool {
    tried.is_shown && tried.exit_status.is_some_and(|status| status != 0 && !NOT_STARTED.contains(&status))
}

/// Returns the last try that showed the bug, or else the last try.
pub(super) fn best(run: &Run) -> Option<&Reproduction> {
    let results = run.history.parts().filter_map(RoundPart::role_result);
    results.filter_map(|result| result.reproduction.as_ref()).max_by_key(|tried| succeeded(tried))
}

/// Returns `None` if no role gave a command.
pub fn is_reproduced(run: &Run) -> Option<bool> {
    best(run).map(succeeded)
}
