//! Tells a deleted ticket or pull request from one that atta cannot reach.
//!
//! Services also answer "not found" when the project is gone or the credential has lost access. That must not close
//! runs, so an item counts as deleted only if its project can still be read.

use anyhow::{Result, ensure};
use atta_connectors::Error;
use atta_connectors::forge::{self, Forge};
use atta_connectors::tracker::{self, Tracker};
use atta_text::english;

/// Returns `None` if the ticket was deleted.
pub(super) async fn find_ticket(tracker: &dyn Tracker, id: &str) -> Result<Option<tracker::Ticket>> {
    match tracker.ticket(id).await {
        Err(Error::NotFound(_)) => Ok(tracker.check().await.map(|()| None)?),
        found => Ok(Some(found?)),
    }
}

/// Like `find_ticket`, for a ticket that was stored earlier. It fails if atta.toml now names another tracker, where
/// the same id would mean something else.
pub(super) async fn find_stored_ticket(
    tracker: &dyn Tracker,
    stored: &atta_wire::Ticket,
) -> Result<Option<tracker::Ticket>> {
    let found = find_ticket(tracker, &stored.id).await?;
    ensure!(
        found.is_some() || tracker.id_of(&stored.url).is_some(),
        atta_wire::Problem::new(
            english!("edge.ticket_not_in_tracker", url = stored.url),
            english!("edge.restore_tracker_hint")
        )
    );
    Ok(found)
}

/// Returns `None` if the pull request was deleted, which GitLab and Gitea allow.
pub(super) async fn find_pull(forge: &dyn Forge, number: u64) -> Result<Option<forge::Pull>> {
    match forge.pull(number).await {
        Err(Error::NotFound(_)) => Ok(forge.recent_pulls(1).await.map(|_| None)?),
        found => Ok(Some(found?)),
    }
}
