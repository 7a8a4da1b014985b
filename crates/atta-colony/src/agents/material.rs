//! Collects what a role's prompt shows from the mirror and the broker, and puts the whole of it into files.

use std::path::Path;

use anyhow::Result;
use atta_flow::model::CommitId;
use atta_flow::prompt::{Attachment, Diff, Evidence, Logs};
use atta_text::english;
use atta_wire::Brief;

use super::exhibits::{self, Exhibits};
use super::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

pub(super) async fn collect(
    attempt: &ActiveAttempt,
    brief: &Brief,
    writes: bool,
    workspace: &Workspace,
) -> Result<Evidence> {
    let (mirror, scratch) = (&workspace.mirror, workspace.scratch.as_path());
    let start = if brief.in_item { attempt.parent() } else { attempt.base.checkpoint() };
    let (base, from) = (attempt.base_commit(), start.commit_id());
    let diff_of = async |from: &CommitId, to: &CommitId, name: &str| {
        let (files, path) = (mirror.patches(&base, from, to).await?, scratch.join(name));
        std::fs::write(&path, String::from_iter(files.iter().map(|file| file.text.as_str())))?;
        anyhow::Ok(Diff { path: path.display().to_string(), files })
    };
    let (diff, changed) = match attempt.head.tree == start.tree {
        true => (None, Vec::new()),
        false => {
            let head = attempt.head_commit();
            (Some(diff_of(&from, &head, "change.diff").await?), mirror.changed_paths(&from, &head).await?)
        }
    };
    let mut candidates = Vec::new();
    for (number, work) in brief.candidates.iter().filter_map(|own| Some((own.number, own.work.as_ref()?))) {
        if !mirror.has(&work.commit_id()) {
            mirror.import_checkpoint(&work.commit_id(), &attempt.pack_of(work).await?).await?;
        }
        candidates.push(diff_of(&attempt.head_commit(), &work.commit_id(), &format!("attempt-{number}.diff")).await?);
    }
    let recent_commits = if writes { mirror.recent_subjects(&base).await? } else { Vec::new() };
    let logs = logs(attempt, brief, scratch).await?;
    let Exhibits { files: exhibits, unread } = exhibits::lay_out(attempt, workspace, brief).await?;
    Ok(Evidence { base_commit: start.commit, diff, logs, candidates, changed, exhibits, unread, recent_commits })
}

async fn logs(attempt: &ActiveAttempt, brief: &Brief, scratch: &Path) -> Result<Logs> {
    let of_candidates = brief.candidates.iter().flat_map(|candidate| &candidate.hand_over);
    let hand_overs = Vec::from_iter(brief.inputs.iter().chain(&brief.objections).chain(of_candidates));
    let mut logs = Logs::new();
    for (index, check) in
        hand_overs.into_iter().flat_map(|from| &from.checks).filter(|check| !check.log.is_empty()).enumerate()
    {
        let log = attempt.worker.bus.blob_if_kept(&check.log).await?;
        let log = log.unwrap_or_else(|| english!("storage.output_expired").into_bytes());
        let path = scratch.join(format!("check-{}.log", index + 1));
        std::fs::write(&path, &log)?;
        let text = atta_text::decode_lossy(&log).into_owned();
        logs.insert(check.log.clone(), Attachment { path: path.display().to_string(), text });
    }
    Ok(logs)
}
