//! The ticket loop, under `atta serve`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::Source;
use tokio::time::sleep;

use crate::edge::context::RepoContext;
use atta_client::ticket_loop::{News, TicketLoop};

const TICK: Duration = Duration::from_secs(1);

pub(in crate::edge) async fn run(context: Arc<RepoContext>) -> Result<()> {
    let (bus, repo) = (&context.process.bus, &context.repository.name);
    let intake = context.process.client(repo, "loop");
    let mut tickets = TicketLoop::new(Source::Edge);
    loop {
        sleep(TICK).await;
        let Some(connections) = context.connections().ok().filter(|connections| connections.config.has_tracker())
        else {
            continue;
        };
        let due = context.process.is_due(&format!("loop.{repo}"), connections.config.tracker.every()).await?;
        let _working = context.process.working("the tracker");
        let trouble =
            match tickets.advance(&intake, &connections.config, connections.config.tracker.parallel(), due).await {
                Ok(news) => news
                    .into_iter()
                    .find_map(|news| if let News::Question(question) = news { Some(question) } else { None }),
                Err(error) => Some(format!("{error:#}")),
            };
        tickets.forget_ended();
        if due || trouble.is_some() {
            trouble.iter().for_each(|trouble| tracing::warn!("the ticket loop cannot go on: {trouble}"));
            bus.set_loop_trouble(repo, trouble.unwrap_or_default()).await?;
        }
    }
}
