//! A run's change so far, with the edits of a session that is still writing.

use std::time::Duration;

use anyhow::Result;
use atta_bus::{Bus, RunKey};
use atta_flow::model::AttemptNo;
use atta_flow::run::{Attempt, Run};
use atta_wire::Preview;
use tokio::time::{sleep, timeout};

use crate::repo_client::RepoClient;

/// A worker finds the request when it next renews its lease, and then has to compare the checkout.
const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Checkpoint,
    /// The patch has the edits of a session that is under way.
    Session,
    /// A session is under way, but its worker did not show its edits.
    BeforeSession,
}

pub struct WorkSoFar {
    pub patch: Vec<u8>,
    pub source: Source,
}

impl RepoClient {
    pub async fn work_so_far(&self, run: &Run) -> Result<WorkSoFar> {
        let writes = |attempt: &&Attempt| run.history.part_of(attempt).is_some_and(|part| part.writes);
        let preview = match run.open_attempts().find(writes) {
            Some(attempt) => preview(&self.bus, &RunKey::of(run), attempt.number).await?,
            None => Preview::default(),
        };
        if !preview.patch.is_empty() {
            return Ok(WorkSoFar { patch: self.bus.blob(&preview.patch).await?, source: Source::Session });
        }
        let source = if preview.failed { Source::BeforeSession } else { Source::Checkpoint };
        Ok(WorkSoFar { patch: self.diff(run).await?, source })
    }
}

async fn preview(bus: &Bus, key: &RunKey, attempt: AttemptNo) -> Result<Preview> {
    let Some(number) = bus.ask_for_preview(key, attempt).await? else { return Ok(Preview::default()) };
    let answer = async {
        loop {
            let preview = bus.preview(key, attempt).await?;
            if preview.number >= number {
                return Ok(preview);
            } else if !bus.journal(key.clone()).await?.run()?.open_attempts().any(|open| open.number == attempt) {
                return Ok(Preview { failed: true, ..Preview::default() });
            }
            sleep(POLL).await;
        }
    };
    timeout(PATIENCE, answer).await.unwrap_or_else(|_| Ok(Preview { failed: true, ..Preview::default() }))
}
