//! Learns from reviews and sends the digest to chat, each on its schedule.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::{Mark, Schedule, Sender, random_id};
use atta_client::digest::Digest;
use atta_client::now;
use atta_client::stops::stops_of;
use atta_config::Timing;
use atta_flow::features::learning::FLOW;
use atta_supervisor::activity;
use atta_text::Language;
use atta_warden::stops::announce;
use atta_wire::{Gather, Notice};
use jiff::Timestamp;

use super::connections::Connections;
use super::context::RepoContext;
use super::learning;
use crate::runtime::news::Turns;

/// A chat message is short, so each section lists only so many things.
const LINES_IN_CHAT: usize = 3;

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Task {
    Learn,
    Digest,
}

pub(super) async fn run(context: Arc<RepoContext>) -> Result<()> {
    static TURNS: Turns = Turns::new();
    let mut news = context.news();
    loop {
        news.wait(TURNS.take(|| do_what_is_due(&context)).await?).await;
    }
}

/// Returns the time until the next call, or `None` if both tasks are off.
async fn do_what_is_due(context: &RepoContext) -> Result<Option<Duration>> {
    let Ok(connections) = context.connections() else { return Ok(None) };
    let digest = connections.config.digest.timing().filter(|_| !connections.chats.is_empty());
    let mut waits = Vec::new();
    for (task, timing) in [(Task::Learn, connections.config.learn.timing()), (Task::Digest, digest)] {
        if let Some(timing) = timing {
            waits.push(do_if_due(context, &connections, task, timing).await?);
        }
    }
    Ok(waits.into_iter().min())
}

async fn do_if_due(context: &RepoContext, connections: &Connections, task: Task, timing: Timing) -> Result<Duration> {
    let (process, name) = (&context.process, <&str>::from(task));
    let (done, tried) = Schedule::weekly(&context.repository.name, name);
    let (last, began) = (process.last_time(&done, &timing).await?, now());
    if !timing.wait(last, began).is_zero() {
        return Ok(process.until_due(&done, timing));
    }
    let retry = timing.retry(began);
    if process.is_due(&tried, retry).await? {
        let _working = activity::working(name);
        let outcome = match task {
            Task::Learn => learn(context).await,
            Task::Digest => send_digest(context, connections, last).await.map(|()| true),
        };
        if outcome.inspect_err(|error| tracing::warn!("[{name}] failed: {error:#}")).unwrap_or(false) {
            process.bus.move_time(&done, |_| Some(began)).await?;
        }
    }
    Ok(process.until_due(&tried, retry))
}

/// Returns false if a stop puts it off.
async fn learn(context: &RepoContext) -> Result<bool> {
    let client = context.client("learning");
    if stops_of(&client.bus, &client.repo, &*context.process.index().await?).await?.iter().any(|stop| stop.holds) {
        return Ok(false);
    }
    let read = learning::gather(context, Gather { history: 0 }).await?;
    let Some(task) = read.task else { return Ok(true) };
    let (mut started, _) = client.draft(random_id(10), task, FLOW, "").await?;
    started.notes.extend(read.notes.into_iter().map(Into::into));
    client.start(Sender::Edge, started).await.map(|_| true)
}

async fn send_digest(context: &RepoContext, connections: &Connections, last: i64) -> Result<()> {
    let (bus, repository, config) = (&context.process.bus, &context.repository, &connections.config);
    let (index, since) = (context.process.index().await?, Timestamp::from_microsecond(last.min(now()))?);
    let observers = atta_client::observe::observers(repository, config);
    let mut digest = Digest::gather(bus, &repository.name, &index, &observers, since).await?;
    let mut marks = Vec::new();
    for conflict in std::mem::take(&mut digest.conflicts) {
        let mark = Mark::conflict(&repository.name, &conflict.key);
        if !bus.is_marked(&mark).await? {
            digest.conflicts.push(conflict);
            marks.push(mark);
        }
    }
    let language = Language::named(&config.language);
    let (title, text) = (digest.title(language), digest.text(language, LINES_IN_CHAT));
    let notice = Notice { kind: "digest".to_owned(), title, text, ..Notice::default() };
    let at = now();
    bus.update_stops(|stops| announce(stops, Some(&repository.name), notice.clone(), at)).await?;
    // The conflicts that did not fit are left for the next digest.
    for mark in marks.iter().take(Digest::most_conflicts(LINES_IN_CHAT)) {
        bus.mark(mark, at).await?;
    }
    Ok(())
}
