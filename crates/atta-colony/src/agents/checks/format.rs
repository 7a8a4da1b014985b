//! Runs the repository's formatter over what a role wrote.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::Result;
use atta_config::Config;
use atta_git::{MAX_DIFF_BYTES, Purpose};
use atta_sandbox::files;
use atta_text::english;
use atta_wire::{CheckResult, CheckStatus};

use super::command;
use crate::agents::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

/// Keeps the formatter's edits to the files that the role changed, and undoes the others.
///
/// Its exit status fails nothing, because many formatters fail when they have changed a file. The checks judge the code.
pub(crate) async fn run(attempt: &ActiveAttempt, workspace: &Workspace, config: &Config) -> Result<()> {
    let Some(format) = config.checks.format().filter(|_| !attempt.stop.is_cancelled()) else { return Ok(()) };
    let (root, edited) = (workspace.checkout.path(), workspace.checkout.edited().await?);
    if edited.is_empty() {
        return Ok(());
    }
    let mut room = MAX_DIFF_BYTES as usize;
    let read = |path: &PathBuf| {
        let name = path.to_str()?.to_owned();
        let content = files::read(root, &name, room).ok()?;
        room -= content.len();
        Some((root.join(&name).metadata().ok()?.permissions(), name, content))
    };
    let unformatted: Vec<_> = edited.iter().filter_map(read).collect();

    // The refusals so far are the agent's.
    workspace.collect_refusals("");
    let result = command::once(attempt, workspace, &format, workspace.shell(format.run, &[], root)).await?;
    let is_blank = |bytes: &[u8]| bytes.trim_ascii().is_empty();
    let is_emptied = |name: &str| match files::read(root, name, MAX_DIFF_BYTES as usize) {
        Ok(now) => is_blank(&now),
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    let emptied = unformatted.iter().find(|(_, name, content)| !is_blank(content) && is_emptied(name));
    let emptied = emptied.map(|(_, name, _)| english!("worker.formatter_emptied", name));
    if !result.ended || emptied.is_some() {
        attempt.note(emptied);
        // A formatter that was stopped may have left a file half written.
        for (permissions, name, content) in unformatted {
            let path = files::make_way(root, &name)?;
            std::fs::write(&path, content)?;
            std::fs::set_permissions(path, permissions)?;
        }
    }
    if result.status() != CheckStatus::Passed {
        attempt.note([english!("worker.formatter_failed", command = format.run, detail = result.detail)]);
    }
    workspace.checkout.undo_all_but(&edited).await
}

/// Runs the formatter on the base. Its failure blocks no run, so it never counts as unrunnable or unproven.
pub(crate) async fn try_out(attempt: &ActiveAttempt, config: &Config) -> Result<Option<CheckResult>> {
    let Some(format) = config.checks.format() else { return Ok(None) };
    let workspace = Workspace::open(attempt, Purpose::Check, &attempt.base_commit(), config).await??;
    if workspace.set_up(attempt, config).await?.is_some() {
        return Ok(None);
    }
    let launch = workspace.shell(format.run, &[], workspace.checkout.path());
    let result = command::once(attempt, &workspace, &format, launch).await?;
    // A named check may be called `format`.
    Ok(Some(CheckResult { name: "(format)".to_owned(), ..result }))
}
