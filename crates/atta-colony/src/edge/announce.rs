//! Notifies chat of stops and of decisions on a canary. Each destination gets each announcement once.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_client::now;
use atta_connectors::chat;
use atta_flow::model::RepoName;
use atta_supervisor::activity;
use atta_wire::{Announcement, Stops};

use super::connections::Connections;
use super::context::RepoContext;
use crate::runtime::news::Turns;

const TICK: Duration = Duration::from_secs(2);
const MINUTE: i64 = 60_000_000;
/// No other edge sends an announcement for this long after one has claimed it.
const CLAIM_LASTS: i64 = MINUTE;
const LONGEST_RETRY_DELAY: i64 = 5 * MINUTE;
const GIVE_UP_AFTER: i64 = 24 * 60 * MINUTE;
/// An announcement for the whole colony waits this long for an edge that has a chat.
const UNCLAIMED_LASTS: i64 = 10 * MINUTE;

pub(super) async fn run(context: Arc<RepoContext>) -> Result<()> {
    static TURNS: Turns = Turns::new();
    let mut news = context.news();
    loop {
        let has_unsent = TURNS.take(|| send_all(&context)).await?;
        news.wait(has_unsent.then_some(TICK)).await;
    }
}

/// Returns true if an announcement is left that this edge may have to send later.
async fn send_all(context: &RepoContext) -> Result<bool> {
    let (bus, repo) = (&context.process.bus, &context.repository.name);
    let Ok(connections) = context.connections() else { return Ok(false) };
    let has_chat = !connections.chats.is_empty();
    let next = |stops: &mut Stops| {
        let claimed = claim(stops, repo, has_chat, now());
        (claimed, stops.unsent.iter().any(|one| is_ours(one, repo, has_chat)))
    };
    loop {
        let (claimed, has_unsent) = bus.update_stops(next).await?;
        let Some(claimed) = claimed else { return Ok(has_unsent) };
        let _working = activity::working("an announcement");
        let (reached, all_reached) = send(&connections, repo, &claimed).await;
        bus.update_stops(|stops| record(stops, &claimed.key, &reached, all_reached, now())).await?;
    }
}

fn is_ours(announcement: &Announcement, repo: &RepoName, has_chat: bool) -> bool {
    announcement.repo == repo || (announcement.repo.is_empty() && has_chat)
}

fn claim(stops: &mut Stops, repo: &RepoName, has_chat: bool, now: i64) -> Option<Announcement> {
    stops.unsent.retain(|one| !one.repo.is_empty() || one.claimed_until > 0 || now - one.at < UNCLAIMED_LASTS);
    let next = stops.unsent.iter_mut().find(|one| is_ours(one, repo, has_chat) && one.claimed_until < now)?;
    next.claimed_until = now + CLAIM_LASTS;
    Some(next.clone())
}

/// Returns the destinations that have the announcement now, and whether those are all.
async fn send(connections: &Connections, repo: &RepoName, announcement: &Announcement) -> (Vec<String>, bool) {
    let (notice, secrets) = (announcement.notice.clone().unwrap_or_default(), connections.secrets());
    let notice = chat::Notice {
        key: announcement.key.clone(),
        kind: notice.kind,
        repo: repo.clone(),
        title: secrets.mask(&notice.title).into(),
        text: secrets.mask(&notice.text).into(),
        ..chat::Notice::default()
    };
    let (mut reached, mut all_reached) = (announcement.delivered_to.clone(), true);
    for (name, chat) in &connections.chats {
        if reached.iter().any(|known| known == name) {
            continue;
        }
        match async { anyhow::Ok(chat.clone()?.post(&notice).await?) }.await {
            Ok(()) => reached.push(name.to_string()),
            Err(error) => {
                tracing::warn!(destination = name, "chat was not notified: {error}");
                all_reached = false;
            }
        }
    }
    (reached, all_reached)
}

/// Removes a finished announcement. An unfinished one waits as long as it is old, so the delay doubles with each try.
fn record(stops: &mut Stops, key: &str, reached: &[String], all_reached: bool, now: i64) {
    stops.unsent.retain(|one| one.key != key || (!all_reached && now - one.at < GIVE_UP_AFTER));
    for one in stops.unsent.iter_mut().filter(|one| one.key == key) {
        one.delivered_to = reached.to_vec();
        one.claimed_until = now + (now - one.at).clamp(TICK.as_micros() as i64, LONGEST_RETRY_DELAY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_announcement_stays_until_all_destinations_have_it_or_a_day_has_passed() {
        let unsent = vec![Announcement { key: "k".to_owned(), ..Announcement::default() }];
        let shop = RepoName::from("shop");
        let (mut stops, slack) = (Stops { unsent, ..Stops::default() }, ["slack".to_owned()]);
        assert_eq!(claim(&mut stops, &shop, false, 1), None, "an edge without a chat leaves it to others");
        assert!(claim(&mut stops, &shop, true, 1).is_some() && claim(&mut stops, &shop, true, 2).is_none());
        record(&mut stops, "k", &slack, false, MINUTE);
        assert_eq!(claim(&mut stops, &shop, true, 2 * MINUTE), None);
        assert_eq!(claim(&mut stops, &shop, true, 2 * MINUTE + 1).unwrap().delivered_to, slack);
        for (all_reached, now) in [(true, 3 * MINUTE), (false, GIVE_UP_AFTER)] {
            let mut stops = stops.clone();
            record(&mut stops, "k", &slack, all_reached, now);
            assert_eq!(stops.unsent, []);
        }
    }
}
