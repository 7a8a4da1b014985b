//! Tells chat of stops and of decisions on a canary, once.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_connectors::chat;
use atta_supervisor::activity::sleep;
use atta_wire::{Announcement, Stops};

use crate::edge::context::RepoContext;

const TICK: Duration = Duration::from_secs(2);
/// Also the wait before one that chat did not take is sent again.
const CLAIM_MICROS: i64 = 60_000_000;

pub(super) async fn run(context: Arc<RepoContext>) -> Result<()> {
    let repo = &context.repository.name;
    loop {
        sleep(TICK).await;
        let Ok(connections) = context.connections() else { continue };
        let claim = |stops: &mut Stops| {
            // One for the whole colony waits for an edge that has somewhere to send it.
            let is_ours =
                |one: &Announcement| one.repo == *repo || (one.repo.is_empty() && !connections.chats.is_empty());
            let recent = |one: &Announcement| {
                !one.repo.is_empty() || one.at > atta_client::now() - 10 * CLAIM_MICROS || one.claimed_until > 0
            };
            stops.unsent.retain(recent);
            let next = stops.unsent.iter_mut().find(|one| is_ours(one) && one.claimed_until < atta_client::now())?;
            next.claimed_until = atta_client::now() + CLAIM_MICROS;
            Some(next.clone())
        };
        while let Some(Announcement { key, notice, .. }) = context.process.bus.update_stops(claim).await? {
            let (notice, mask) =
                (notice.unwrap_or_default(), |text: &str| connections.secrets().mask(text).into_owned());
            let notice = chat::Notice {
                key,
                kind: notice.kind,
                repo: repo.clone(),
                title: mask(&notice.title),
                text: mask(&notice.text),
                ..chat::Notice::default()
            };
            let mut told = connections.chats.iter().flatten().next().is_none();
            for chat in connections.chats.iter().flatten() {
                told |=
                    chat.post(&notice).await.inspect_err(|error| tracing::warn!("chat was not told: {error}")).is_ok();
            }
            context.process.bus.update_stops(|stops| stops.unsent.retain(|one| !told || one.key != notice.key)).await?;
        }
    }
}
