//! Runs the command with which a role says that it has reproduced a bug.

use std::time::Duration;

use anyhow::Result;
use atta_config::Config;
use atta_flow::features::investigation::claimed_reproduction;
use atta_sandbox::Launch;
use atta_text::{english, tail};
use atta_wire::{Reproduction, RoleResult};

use super::checks::{command, services};
use super::workspace::{Workspace, locks};
use crate::queue::attempt::ActiveAttempt;

const LONGEST: Duration = Duration::from_secs(10 * 60);
const OUTPUT_BYTES: usize = 2000;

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

pub(super) struct Ended {
    /// This is `None` if the command did not end by itself.
    pub exit_status: Option<i32>,
    /// The whole output has the text that the role has named.
    pub is_shown: bool,
    /// The end of the output, ready to be published.
    pub output: String,
}

/// Runs an agent's command with the services. The caller holds their locks.
pub(super) async fn run(
    attempt: &ActiveAttempt,
    workspace: &Workspace,
    config: &Config,
    launch: Launch,
    shows: &str,
) -> Result<Ended> {
    let wanted = config.checks.for_roles();
    // An agent wrote the command, so it may not open download hosts as the base may.
    workspace.network.iter().for_each(|network| network.runs_an_agent());
    let run = command::execute(attempt, launch, LONGEST.min(attempt.bounds().total));
    let (exit, log) = match services::during(attempt, workspace, &wanted.services, run).await? {
        Ok(ended) => ended.map(|(exit, log, _)| (exit, log))?,
        Err((cause, _)) => (Err(cause), String::new()),
    };
    workspace.free_disk(&workspace.listing, &workspace.start()).await?;
    // The report is published, so it names no folder of the worker.
    let places = [
        (workspace.checkout.path(), "."),
        (workspace.sandbox.tmp(), "$TMPDIR"),
        (workspace.sandbox.home(), "~"),
        (&workspace.scratch, "…"),
    ];
    let log = attempt.secrets().mask(&log).into_owned();
    let is_shown = !shows.is_empty() && log.contains(shows);
    let log = places.iter().fold(log, |log, (place, name)| log.replace(&*place.to_string_lossy(), name));
    let output = format!("{}{}", tail(&log, OUTPUT_BYTES), exit.clone().err().unwrap_or_default());
    Ok(Ended { exit_status: exit.ok(), is_shown, output: output.trim_end().to_owned() })
}
