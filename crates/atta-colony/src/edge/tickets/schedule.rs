//! Runs the ticket loop under `atta serve`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::Sender;
use atta_supervisor::activity;

use crate::edge::context::RepoContext;
use atta_client::ticket_loop::{LoopEvent, TicketLoop};

const TICK: Duration = Duration::from_secs(1);

pub(in crate::edge) async fn run(context: Arc<RepoContext>) -> Result<()> {
    let (bus, repo) = (&context.process.bus, &context.repository.name);
    let client = context.client("loop");
    let mut tickets = TicketLoop::new(Sender::Edge);
    loop {
        activity::sleep(TICK).await;
        let Some(connections) = context.connections().ok().filter(|connections| connections.config.has_tracker())
        else {
            continue;
        };
        let due =
            context.process.is_due(&atta_bus::Schedule::ticket_loop(repo), connections.config.tracker.every()).await?;
        let _working = activity::working("the tracker");
        let advanced = tickets.advance(&client, &connections.config, connections.config.tracker.parallel(), due).await;
        let reported = std::mem::take(&mut tickets.events).into_iter().find_map(|event| match event {
            LoopEvent::Question(text) | LoopEvent::Failed(text) => Some(text),
            LoopEvent::Started(_) | LoopEvent::Halted(_) => None,
        });
        let trouble = advanced.err().map(|error| format!("{error:#}")).or(reported);
        tickets.forget_ended();
        if due || trouble.is_some() {
            trouble.iter().for_each(|trouble| tracing::warn!("the ticket loop has a problem: {trouble}"));
            bus.set_loop_trouble(repo, trouble.unwrap_or_default()).await?;
        }
    }
}
