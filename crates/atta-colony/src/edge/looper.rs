//! The ticket loop, under `atta serve`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::Source;
use tokio::time::sleep;

use super::context::RepoContext;
use super::outlets;
use crate::intake::Intake;
use crate::ticket_loop::{News, TicketLoop};

const TICK: Duration = Duration::from_secs(1);

pub(super) async fn run(worker: Arc<RepoContext>) -> Result<()> {
    let (bus, repo) = (&worker.bus, &super::repository(&worker)?.name);
    let intake = Intake::of(&worker, repo, "loop");
    let mut tickets = TicketLoop::new(Source::Edge);
    loop {
        sleep(TICK).await;
        let Some(outlets) = outlets::current(&worker).ok().filter(|outlets| outlets.config.has_tracker()) else {
            continue;
        };
        let due = worker.is_due(&format!("loop.{repo}"), outlets.config.tracker.every()).await?;
        let _working = worker.working("the tracker");
        let trouble = match tickets.advance(&intake, &outlets.config, outlets.config.tracker.parallel(), due).await {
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
