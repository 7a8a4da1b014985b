//! Runs a command with which a role says that a fault shows.

use std::time::Duration;

use anyhow::Result;
use atta_config::Config;
use atta_sandbox::Launch;
use atta_text::tail;

use super::{command, services};
use crate::agents::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

const LONGEST: Duration = Duration::from_secs(10 * 60);
const OUTPUT_BYTES: usize = 2000;

pub(crate) struct Ended {
    /// This is `None` if the command did not end by itself.
    pub exit_status: Option<i32>,
    /// The whole output has the text that the role has named.
    pub is_shown: bool,
    /// The end of the output, ready to be published.
    pub output: String,
}

/// Runs an agent's command with the services. The caller holds their locks.
pub(crate) async fn run(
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
    // atta's own notes follow the output. They matter only to a role that has to repair its command.
    let end = format!("\n{log}").find("\natta: ").filter(|_| is_shown || exit == Ok(0));
    let log = log[..end.unwrap_or(log.len())].to_owned();
    let log = places.iter().fold(log, |log, (place, name)| log.replace(&*place.to_string_lossy(), name));
    let output = format!("{}{}", tail(&log, OUTPUT_BYTES), exit.clone().err().unwrap_or_default());
    Ok(Ended { exit_status: exit.ok(), is_shown, output: output.trim_end().to_owned() })
}
