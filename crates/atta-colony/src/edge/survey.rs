//! Tells a keeper of the field the repository's files and settings.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_wire::{Survey, Surveyed};
use tokio::time::timeout;

use super::{outlets, repository};
use crate::worker::{Worker, lock};

const REMOTE_EVERY: Duration = Duration::from_secs(60);
/// A slower remote's answer is there for the next survey.
const REMOTE_WAIT: Duration = Duration::from_secs(2);

/// What the remote last said about the base branch.
#[derive(Default)]
pub(crate) struct RemoteBase {
    wanted: String,
    asked: Option<Instant>,
    tip: Option<(String, String)>,
}

pub(super) async fn survey(worker: &Worker, query: Survey) -> Result<Surveyed> {
    let repository = repository(worker)?;
    let config = repository.config()?;
    if is_due(&worker.remote_base, &config.base) {
        let (known, origin, wanted) = (Arc::clone(&worker.remote_base), repository.origin.clone(), config.base.clone());
        let outlets = outlets::current(worker)?;
        let ask = tokio::spawn(async move {
            let origin = outlets.at_forge(&origin, false).await.unwrap_or(origin);
            let (tip, mut known) = (origin.remote_base(&wanted).await, lock(&known));
            if known.wanted == wanted {
                known.tip = tip;
            }
        });
        let _ = timeout(REMOTE_WAIT, ask).await;
    }
    let theirs = lock(&worker.remote_base).tip.clone();
    let commit = repository.origin.base_commit(&config.base, theirs).await?.unwrap_or_default();
    let files = match &commit {
        commit if *commit == query.known => None,
        commit if commit.is_empty() => Some(Default::default()),
        commit => Some(repository.origin.base_files(commit).await?),
    };
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if files.is_some() {
        tokio::spawn(return_memory());
    }
    Ok(Surveyed { settings: serde_json::to_string(&config.field.settings())?, commit, files })
}

/// glibc keeps the memory of a freed listing, once for each thread that has made one, until it is asked for it.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
async fn return_memory() {
    // SAFETY: this is glibc's signature, and any thread may call it at any time.
    unsafe extern "C" {
        safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
    }
    // The listing is freed once it has been sent, which takes longer with a distant broker.
    for seconds in [2, 30] {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        let _ = tokio::task::spawn_blocking(|| malloc_trim(0)).await;
    }
}

fn is_due(known: &Mutex<RemoteBase>, wanted: &str) -> bool {
    let mut known = lock(known);
    if known.wanted != wanted {
        *known = RemoteBase { wanted: wanted.to_owned(), ..RemoteBase::default() };
    }
    let due = known.asked.is_none_or(|asked| asked.elapsed() > REMOTE_EVERY);
    if due {
        known.asked = Some(Instant::now());
    }
    due
}
