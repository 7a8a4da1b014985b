//! Notifies chat of a run's halt. Each destination is tried and recorded by itself.

use anyhow::Result;
use atta_connectors::chat;
use atta_text::english;
use atta_wire::report::Body;
use atta_wire::write::Kind;
use atta_wire::{BranchOrder, Delivery, Published, Report};

use super::failure::to_failure;
use crate::edge::comments::marker_key;
use crate::edge::connections::Connections;
use crate::queue::attempt::{ActiveAttempt, report};

/// A chat service that is down delays a run for at most this many tries.
const CHAT_TRIES: u32 = 4;
/// A run does not wait for a chat service that asks for a longer delay.
const MAX_WAIT_MILLIS: u64 = 60_000;

pub(super) async fn notify(
    attempt: &ActiveAttempt,
    order: &BranchOrder,
    connections: &Connections,
    progress: &mut Report,
) -> Result<Report> {
    let (run, secrets, mut retry_cause) = (&attempt.key.run, attempt.secrets(), None);
    for write in &order.writes {
        let Some(Kind::Notice(notice)) = write.kind.clone() else { continue };
        let notice = chat::Notice {
            key: marker_key(run, &write.key),
            kind: notice.kind,
            repo: attempt.key.repo.clone(),
            run: run.clone(),
            title: secrets.mask(&notice.title).into(),
            text: secrets.mask(&notice.text).into(),
            url: Some(notice.url).filter(|url| !url.is_empty()),
            mentions: notice.mentions,
        };
        let mut is_finished = true;
        for (name, chat) in &connections.chats {
            if write.delivered_to.iter().any(|known| known == name) {
                continue;
            }
            match async { anyhow::Ok(chat.clone()?.post(&notice).await?) }.await {
                Ok(()) => {}
                Err(error) if is_worth_retrying(&error, order) => {
                    (retry_cause, is_finished) = (Some(error), false);
                    continue;
                }
                Err(error) => attempt.note([english!("delivery.chat_failed", name, error)]),
            }
            // The next attempt skips this destination.
            progress.deliveries.push(Delivery { destination: name.to_string(), ..write.delivered(false) });
        }
        progress.deliveries.extend(is_finished.then(|| write.delivered(false)));
    }
    retry_cause.map_or(Ok(report(Body::Published(Published::default()))), Err)
}

fn is_worth_retrying(error: &anyhow::Error, order: &BranchOrder) -> bool {
    order.failures + 1 < CHAT_TRIES
        && to_failure(error, order).is_some_and(|failure| (1..MAX_WAIT_MILLIS).contains(&failure.retry_millis))
}
