//! Runs a role's script on a commit, in a clean checkout with the project's services, and keeps what it leaves.

use anyhow::Result;
use atta_config::Config;
use atta_flow::model::CommitId;
use atta_git::Purpose;
use atta_sandbox::env::Env;
use atta_sandbox::files;
use atta_wire::{Steps, StepsRun};

use super::agents_command::{self, Ended};
use super::artifacts;
use crate::agents::workspace::{Workspace, locks};
use crate::queue::attempt::ActiveAttempt;

const FOLDER: &str = "atta-evidence";

/// A failure of the step is an error of type `Failure`.
pub(super) async fn run(
    attempt: &ActiveAttempt,
    config: &Config,
    commit: &CommitId,
    steps: &Steps,
) -> Result<StepsRun> {
    let workspace = Workspace::open(attempt, Purpose::Check, commit, config).await??;
    if let Some(setup) = workspace.set_up(attempt, config).await? {
        return Ok(StepsRun { output: format!("setup: {}\n{}", setup.detail, setup.tail), ..StepsRun::default() });
    }
    let _locks = locks::take(attempt, &config.checks.for_roles().locks()).await?;
    // An attempt that was stopped may lack a lock, so it must not touch the services.
    if attempt.stop.is_cancelled() {
        return Ok(StepsRun::default());
    }
    workspace.begin_try().await?;
    let (tmp, script) = (workspace.sandbox.tmp(), workspace.scratch.join("steps.sh"));
    let folder = files::make_way(tmp, FOLDER)?;
    std::fs::create_dir(&folder)?;
    std::fs::write(&script, steps.script.replace("\r\n", "\n"))?;
    let name_folder = |env: &mut Env| drop(env.insert("ATTA_EVIDENCE".into(), folder.clone().into()));
    let launch = workspace.shell_with(
        name_folder,
        r#"exec sh "$1""#,
        &[script.display().to_string()],
        workspace.checkout.path(),
    );
    let Ended { exit_status, is_shown, output } =
        agents_command::run(attempt, &workspace, config, launch, &steps.shows).await?;

    // The script may have put a link in the folder's place.
    let entries = files::inside(tmp, &format!("{FOLDER}/file")).and_then(|_| folder.read_dir().ok());
    let names = entries.into_iter().flatten().flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    let files = artifacts::keep(attempt, &folder, names.collect(), "the script").await?;
    Ok(StepsRun { exit_status, is_shown, output, files })
}
