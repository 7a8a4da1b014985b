//! Lists the base's files and the `[field]` settings, for the field server and the console.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_supervisor::Scope;
use atta_wire::{Survey, Surveyed};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::edge::context::{RemoteBase, RepoContext};

const REMOTE_EVERY: Duration = Duration::from_secs(60);
/// If the remote is slower than this, its answer is used by the next query.
const REMOTE_WAIT: Duration = Duration::from_secs(2);

pub(super) async fn list_files(context: &RepoContext, scope: &Scope, query: Survey) -> Result<Surveyed> {
    let repository = &context.repository;
    // The field server keeps its last settings after an error, and shows the error only to a new client.
    let config = repository.config()?;
    if is_due(&context.remote_base, &config.base) {
        let (known, origin, wanted) =
            (Arc::clone(&context.remote_base), repository.origin.clone(), config.base.clone());
        let connections = context.connections()?;
        let (done, answered) = oneshot::channel::<()>();
        let ask = async move {
            let _done = done;
            // Without a forge, git asks the repository's own remote.
            let origin = connections.at_forge(&origin, false).await.unwrap_or(origin);
            let (tip, mut known) = (origin.remote_base(&wanted).await, known.lock());
            if known.wanted == wanted {
                known.tip = tip;
            }
            Ok(())
        };
        scope.spawn("remote-base", ask).await?;
        let _ = timeout(REMOTE_WAIT, answered).await;
    }
    let commit = context.known_base(&config).await?.unwrap_or_default();
    let files = match &commit {
        commit if *commit == query.known => None,
        commit if commit.is_empty() => Some(Default::default()),
        commit => Some(repository.origin.base_files(commit).await?),
    };
    if files.is_some() {
        context.process.memory_freed.notify_one();
    }
    let located = crate::edge::located::aliases(context, &commit).await?;
    let settings = atta_field::Settings { located, ..config.field_settings() };
    Ok(Surveyed { settings: serde_json::to_string(&settings)?, commit: commit.into(), files })
}

fn is_due(known: &Mutex<RemoteBase>, wanted: &str) -> bool {
    let mut known = known.lock();
    if known.wanted != wanted {
        *known = RemoteBase { wanted: wanted.to_owned(), ..RemoteBase::default() };
    }
    let due = known.asked.is_none_or(|asked| asked.elapsed() > REMOTE_EVERY);
    if due {
        known.asked = Some(Instant::now());
    }
    due
}
