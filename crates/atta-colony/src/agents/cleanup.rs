//! Looks after the worker's disk: the janitor prunes checkouts and mirrors, and another actor measures the free space.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_git::{Cache, Pruned, Pruning};
use atta_supervisor::activity::{self, sleep};
use tokio::task::spawn_blocking;

use crate::runtime::process::Process;

const FIRST_PRUNE: Duration = Duration::from_secs(10);
const PRUNE_EVERY: Duration = Duration::from_secs(600);
const SETTLE_AFTER: Duration = Duration::from_secs(60);
const MEASURE_EVERY: Duration = Duration::from_secs(2);

pub(super) async fn prune(worker: Arc<Process>) -> Result<()> {
    let colony = &worker.settings.config.colony;
    let keep = colony.keep_checkouts();
    let rules = Pruning { keep, quota_bytes: colony.checkouts_bytes(), dry_run: false };
    sleep(FIRST_PRUNE.min(keep)).await;
    loop {
        for cache in caches(&worker).await? {
            let (_working, mut pruned) = (activity::working(&cache.repo()), Pruned::default());
            spawn_blocking(move || {
                cache.prune(rules, &mut pruned);
                pruned.errors.iter().for_each(|error| tracing::warn!(repo = cache.repo(), "{error:#}"));
            })
            .await?;
        }
        sleep(PRUNE_EVERY.min(keep)).await;
    }
}

/// Syncs the mirrors and checkouts when the worker has nothing to do. Otherwise a restart of the machine discards them.
pub(super) async fn settle(worker: Arc<Process>) -> Result<()> {
    loop {
        sleep(SETTLE_AFTER).await;
        if worker.idle() >= SETTLE_AFTER {
            for cache in caches(&worker).await? {
                let _working = activity::working(&cache.repo());
                cache.settle().await?;
            }
        }
    }
}

async fn caches(worker: &Process) -> Result<Vec<Cache>> {
    let dir = worker.settings.dir.clone();
    Ok(spawn_blocking(move || Cache::all_in(&dir)).await?)
}

/// Heartbeats and lanes read the stored result, so a disk that hangs cannot block them.
pub(super) async fn measure(worker: Arc<Process>) -> Result<()> {
    loop {
        sleep(MEASURE_EVERY).await;
        let worker = worker.clone();
        spawn_blocking(move || worker.check_disk()).await?;
    }
}
