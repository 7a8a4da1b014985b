//! The janitor, which removes old checkouts.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use crate::runtime::process::Process;

const PRUNE_AFTER: Duration = Duration::from_secs(10);
const PRUNE_EVERY: Duration = Duration::from_secs(600);

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let colony = &worker.settings.config.colony;
    let (keep, quota) = (colony.keep_checkouts(), colony.checkouts_mb.saturating_mul(1_000_000));
    sleep(PRUNE_AFTER.min(keep)).await;
    loop {
        for repo in std::fs::read_dir(worker.repo_dir("")).into_iter().flatten() {
            let shelf = worker.shelf(&repo?.file_name().to_string_lossy());
            tokio::task::spawn_blocking(move || shelf.prune(keep, quota)).await??;
        }
        sleep(PRUNE_EVERY.min(keep)).await;
    }
}
