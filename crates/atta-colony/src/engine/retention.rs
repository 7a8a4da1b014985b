//! Deletes old transcripts. Logs and checkpoints stay forever, because they may be the only copy of some work.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use atta_supervisor::activity::{self, sleep};
use atta_wire::State;

use super::schedule::{LastChecks, TICK, repositories};
use crate::runtime::process::Process;

const EVERY: Duration = Duration::from_secs(3600);

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let (mut checks, mut last_passes) = (LastChecks::default(), HashMap::<String, Instant>::new());
    loop {
        sleep(TICK).await;
        let mut ending = Ok(());
        for repo in repositories(&worker, 2 * TICK).await?.into_keys().filter(|repo| checks.is_due(repo, 0)) {
            let Some(limits) = worker.bus.limits(&repo).await? else { continue };
            let keep = Duration::from_millis(limits.keep_transcripts_millis);
            if last_passes.get(&repo).is_none_or(|at| at.elapsed() >= EVERY.min(keep)) {
                let _working = activity::working(&repo);
                // One repository's failure must not keep the others from being cleaned.
                ending = ending.and(expire(&worker, &repo, keep).await.with_context(|| format!("in {repo}")));
                last_passes.insert(repo, Instant::now());
            }
        }
        ending?;
    }
}

async fn expire(worker: &Process, repo: &str, keep: Duration) -> Result<()> {
    let (keys, index, mut expired) = (worker.bus.transcripts(repo).await?, worker.index().await?, Vec::new());
    for key in keys {
        let (finished, at) = match index.get(repo, &key.run) {
            Some(run) => (matches!(run.state(), State::Done | State::Cancelled), run.updated_at),
            // A trial is not in the index. It is never resumed, so any halt ends it.
            None => {
                let trial = worker.bus.salvage(key.clone()).await?;
                trial.run.map_or((false, 0), |run| (run.status.halt().is_some(), run.status.updated_at.0))
            }
        };
        if finished && atta_client::now() - at > keep.as_micros() as i64 {
            expired.push(key);
        }
        activity::progress();
    }
    worker.bus.drop_transcripts(&expired).await
}
