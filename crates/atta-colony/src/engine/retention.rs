//! Deletes old transcripts. Logs and checkpoints stay forever, because they may be the only copy of some work.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use atta_flow::model::RepoName;
use atta_supervisor::activity::{self, sleep};
use atta_wire::State;

use super::schedule::{RECHECK, TICK, repositories};
use crate::runtime::process::Process;

const EVERY: Duration = Duration::from_secs(3600);
/// A change of `keep_transcripts` takes effect within this time.
const READ_LIMITS_EVERY: Duration = Duration::from_secs(60);

/// The times at which a repository is next looked at, and at which it was last cleaned.
struct Timers {
    next_check: Instant,
    last_pass: Option<Instant>,
}

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let mut timers = HashMap::<String, Timers>::new();
    loop {
        sleep(2 * TICK).await;
        let mut ending = Ok(());
        for repo in repositories(&worker, RECHECK).await?.into_keys() {
            let timers =
                timers.entry(repo.to_string()).or_insert(Timers { next_check: Instant::now(), last_pass: None });
            // One repository's failure must not keep the others from being cleaned.
            if timers.next_check <= Instant::now() {
                ending = ending.and(check(&worker, &repo, timers).await.with_context(|| format!("in {repo}")));
            }
        }
        ending?;
    }
}

async fn check(worker: &Process, repo: &RepoName, timers: &mut Timers) -> Result<()> {
    let _working = activity::working(repo);
    let limits = worker.bus.limits(repo).await?;
    let keep = limits.map(|limits| Duration::from_millis(limits.keep_transcripts_millis));
    timers.next_check = Instant::now() + keep.unwrap_or(RECHECK).min(READ_LIMITS_EVERY);
    let Some(keep) = keep.filter(|keep| timers.last_pass.is_none_or(|at| at.elapsed() >= EVERY.min(*keep))) else {
        return Ok(());
    };
    timers.last_pass = Some(Instant::now());
    expire(worker, repo, keep).await
}

async fn expire(worker: &Process, repo: &RepoName, keep: Duration) -> Result<()> {
    let keys = worker.bus.transcripts(repo).await?;
    if keys.is_empty() {
        return Ok(());
    }
    let (index, mut expired) = (worker.index().await?, Vec::new());
    for key in keys {
        let (finished, at) = match index.get(repo, &key.run) {
            Some(run) => (is_finished(run.state()), run.updated_at),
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

/// A run in any other state can still be continued, so its transcript is needed.
fn is_finished(state: State) -> bool {
    match state {
        State::Done | State::Cancelled => true,
        State::Unspecified | State::Running | State::Waiting | State::Stopped | State::Failed => false,
    }
}
