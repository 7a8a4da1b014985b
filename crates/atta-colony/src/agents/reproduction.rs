//! Runs the command with which a role says that it has reproduced a bug.

use anyhow::Result;
use atta_config::Config;
use atta_flow::features::investigation::claimed_reproduction;
use atta_text::english;
use atta_wire::{Reproduction, RoleResult};

use super::checks::agents_command::{Ended, run};
use super::workspace::{Workspace, locks};
use crate::queue::attempt::ActiveAttempt;

/// Restores the checkout first, so that nothing of the role's session decides the result.
pub(super) async fn rerun(
    attempt: &ActiveAttempt,
    workspace: &Workspace,
    config: &Config,
    result: &RoleResult,
) -> Result<Option<Reproduction>> {
    let output = serde_json::from_str(&result.output).unwrap_or_default();
    let Some(claimed) = claimed_reproduction(&output) else { return Ok(None) };
    let _locks = locks::take(attempt, &config.checks.for_roles().locks()).await?;
    if attempt.stop.is_cancelled() {
        return Ok(None);
    }
    workspace.restore(&workspace.listing, &workspace.start()).await?;
    attempt.transcript.say(&english!("investigation.rerunning", command = claimed.command));
    let launch = workspace.shell(&claimed.command, &[], workspace.checkout.path());
    let Ended { exit_status, is_shown, output } = run(attempt, workspace, config, launch, &claimed.shows).await?;
    Ok(Some(Reproduction { exit_status, is_shown, output, ..claimed }))
}
