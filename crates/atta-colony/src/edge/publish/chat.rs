//! Notifies chat of a run's halt.

use anyhow::Result;
use atta_connectors::chat;
use atta_wire::report::Body;
use atta_wire::write::Kind;
use atta_wire::{BranchOrder, Published, Report};

use super::failure::to_failure;
use crate::edge::connections::Connections;
use crate::queue::attempt::{ActiveAttempt, report};

/// A chat service that is down delays a run for at most this many tries.
const CHAT_TRIES: u32 = 4;

pub(super) async fn notify(
    attempt: &ActiveAttempt,
    order: &BranchOrder,
    connections: &Connections,
    progress: &mut Report,
) -> Result<Report> {
    for write in &order.writes {
        let Some(Kind::Notice(notice)) = write.kind.clone() else { continue };
        let (repo, run, mask) = (attempt.order.repo.clone(), attempt.order.run.clone(), |text: &str| {
            attempt.secrets().mask(text).into_owned()
        });
        let (key, url) = (format!("{run}:{}", write.key), Some(notice.url).filter(|url| !url.is_empty()));
        let notice = chat::Notice {
            key,
            kind: notice.kind,
            repo,
            run,
            title: mask(&notice.title),
            text: mask(&notice.text),
            url,
            mentions: notice.mentions,
        };
        for (_, chat) in &connections.chats {
            match async { anyhow::Ok(chat.clone()?.post(&notice).await?) }.await {
                Err(error)
                    if order.failures + 1 < CHAT_TRIES
                        && to_failure(&error, order)
                            .is_some_and(|failure| (1..60_000).contains(&failure.retry_millis)) =>
                {
                    return Err(error);
                }
                Err(error) => attempt.note([format!("chat was not told: {error}")]),
                Ok(()) => {}
            }
        }
        progress.deliveries.push(write.delivered(false));
    }
    Ok(report(Body::Published(Published::default())))
}
