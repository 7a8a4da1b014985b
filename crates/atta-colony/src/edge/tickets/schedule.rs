//! Runs the ticket loop under `atta serve`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::{Schedule, Sender};
use atta_client::ticket_loop::{LoopEvent, TicketLoop};
use atta_supervisor::activity;

use crate::edge::context::{PROMPT_GAP, RepoContext};
use crate::runtime::news::Turns;

const RETRY: Duration = Duration::from_secs(1);

pub(in crate::edge) async fn run(context: Arc<RepoContext>) -> Result<()> {
    static TURNS: Turns = Turns::new();
    let (mut news, mut tickets) = (context.news(), TicketLoop::new(Sender::Edge));
    loop {
        news.wait(TURNS.take(|| advance(&context, &mut tickets)).await?).await;
    }
}

/// Returns the time until the next call, or `None` if there is no tracker.
async fn advance(context: &RepoContext, tickets: &mut TicketLoop) -> Result<Option<Duration>> {
    let (process, repo) = (&context.process, &context.repository.name);
    let Some(connections) = context.connections().ok().filter(|connections| connections.config.has_tracker()) else {
        return Ok(None);
    };
    let (config, schedule) = (&connections.config, Schedule::ticket_loop(repo));
    // A webhook must not start work outside the times of `cron`.
    let prompted = std::mem::take(&mut context.prompts.lock().tickets) && config.tracker.timing().starts_at_once();
    let due = process.is_due(&schedule, config.tracker.timing()).await? || prompted;
    let _working = activity::working("the tracker");
    let failure = tickets.advance(&context.client("loop"), config, config.tracker.parallel(), due).await.err();
    let reported = std::mem::take(&mut tickets.events).into_iter().find_map(|event| match event {
        LoopEvent::Question(text) | LoopEvent::Failed(text) | LoopEvent::Circle(text) => Some(text),
        LoopEvent::Held(text) => {
            tracing::info!("{text}");
            None
        }
        LoopEvent::Started(_) | LoopEvent::Halted(_) => None,
    });
    let trouble = failure.as_ref().map(|error| format!("{error:#}")).or(reported);
    tickets.forget_ended();
    if due || trouble.is_some() {
        trouble.iter().for_each(|trouble| tracing::warn!("the ticket loop has a problem: {trouble}"));
        process.bus.set_loop_trouble(repo, trouble.unwrap_or_default()).await?;
    }
    if prompted {
        activity::sleep(PROMPT_GAP).await;
    }
    Ok(Some(if failure.is_some() { RETRY } else { process.until_due(&schedule, config.tracker.timing()) }))
}
