//! Looks after the worker's disk: the janitor removes old checkouts, and another actor measures the free space.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_flow::model::RepoName;
use atta_supervisor::activity::{self, sleep};
use tokio::task::spawn_blocking;

use crate::runtime::process::Process;

const FIRST_PRUNE: Duration = Duration::from_secs(10);
const PRUNE_EVERY: Duration = Duration::from_secs(600);
const SETTLE_AFTER: Duration = Duration::from_secs(60);
const MEASURE_EVERY: Duration = Duration::from_secs(2);

pub(super) async fn prune(worker: Arc<Process>) -> Result<()> {
    let colony = &worker.settings.config.colony;
    let (keep, quota) = (colony.keep_checkouts(), colony.checkouts_mb.saturating_mul(1_000_000));
    sleep(FIRST_PRUNE.min(keep)).await;
    loop {
        for repo in repos(&worker).await? {
            let (_working, checkouts) = (activity::working(&repo), worker.cache(&repo).checkouts());
            for error in spawn_blocking(move || checkouts.prune(keep, quota)).await? {
                tracing::warn!(repo = repo.as_str(), "{error:#}");
            }
        }
        sleep(PRUNE_EVERY.min(keep)).await;
    }
}

/// Syncs the mirrors and checkouts when the worker has nothing to do. Otherwise a restart of the machine discards them.
pub(super) async fn settle(worker: Arc<Process>) -> Result<()> {
    loop {
        sleep(SETTLE_AFTER).await;
        if worker.idle() >= SETTLE_AFTER {
            for repo in repos(&worker).await? {
                let _working = activity::working(&repo);
                worker.cache(&repo).settle().await?;
            }
        }
    }
}

/// Returns the names of the repositories that have a folder on this worker.
async fn repos(worker: &Process) -> Result<Vec<RepoName>> {
    let folder = worker.repos_dir();
    let list = || {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned().into()).collect()
    };
    Ok(spawn_blocking(list).await?)
}

/// Heartbeats and lanes read the stored result, so a disk that hangs cannot block them.
pub(super) async fn measure(worker: Arc<Process>) -> Result<()> {
    loop {
        sleep(MEASURE_EVERY).await;
        let worker = worker.clone();
        spawn_blocking(move || worker.check_disk()).await?;
    }
}
