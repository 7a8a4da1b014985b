//! Shows people the edits of a session that is under way.

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, ensure};
use atta_sandbox::{Bounds, Ending, Event, Process, Stream};
use atta_wire::Preview;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

const PATIENCE: Duration = Duration::from_secs(15);
/// This runs in the sandbox, because the agent could swap a file for a link while git reads it. It has an index of its
/// own, and Base64 keeps the patch's bytes and line ends.
const SCRIPT: &str = r#"set -e
export GIT_INDEX_FILE="$TMPDIR/atta-preview-$$"
trap 'rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.diff"' EXIT
cp -p .git/index "$GIT_INDEX_FILE"
base=$1
set -- git -c core.excludesFile="$2" -c core.fsmonitor=false -c core.hooksPath=/dev/null
"$@" add --all --intent-to-add --ignore-errors || true
"$@" diff-index -p --find-renames "$base" >"$GIT_INDEX_FILE.diff"
base64 <"$GIT_INDEX_FILE.diff""#;

/// Answers requests for a preview until `session` has ended.
pub(super) async fn during<T>(attempt: &ActiveAttempt, workspace: &Workspace, session: impl Future<Output = T>) -> T {
    attempt.line.has_writer.store(true, Ordering::Relaxed);
    let outcome = tokio::select! {
        outcome = session => outcome,
        never = answer(attempt, workspace) => match never {},
    };
    attempt.line.has_writer.store(false, Ordering::Relaxed);
    outcome
}

async fn answer(attempt: &ActiveAttempt, workspace: &Workspace) -> Infallible {
    let mut wishes = attempt.line.wishes.subscribe();
    loop {
        let last = attempt.line.preview.lock().as_ref().map_or(0, |preview| preview.number);
        let asked = wishes.wait_for(|wishes| wishes.preview > last).await.map(|wishes| wishes.preview).ok();
        let Some(number) = asked else { return std::future::pending().await };
        let patch = store_patch(attempt, workspace).await;
        let patch = patch.inspect_err(|error| tracing::warn!(run = attempt.order.run, "no preview: {error:#}"));
        *attempt.line.preview.lock() =
            Some(Preview { number, failed: patch.is_err(), patch: patch.unwrap_or_default() });
        attempt.renew_now.notify_one();
    }
}

/// Returns the name of the patch's blob.
async fn store_patch(attempt: &ActiveAttempt, workspace: &Workspace) -> Result<String> {
    let excludes = workspace.scratch.join("never-committed");
    std::fs::write(&excludes, workspace.checkout.never_committed_patterns())?;
    let arguments = [attempt.base.commit.clone(), excludes.display().to_string()];
    let bounds = Bounds { total: PATIENCE, silence: PATIENCE, ..attempt.bounds() };
    let mut process = Process::spawn(workspace.shell(SCRIPT, &arguments, workspace.checkout.path()), bounds)?;
    let mut encoded = String::new();
    let ending = loop {
        match process.next().await {
            Event::Line(Stream::Out, line) => encoded += &line,
            Event::Line(Stream::Err, _) => {}
            Event::Ended(ending) => break ending,
        }
    };
    ensure!(ending == Ending::Exited(0), "git ended with {ending:?}");
    let patch = STANDARD.decode(encoded)?;
    let (text, secrets) = (String::from_utf8_lossy(&patch), attempt.secrets_now());
    let masked = secrets.mask(&text);
    attempt.keep(if masked == text { &patch } else { masked.as_bytes() }).await
}
