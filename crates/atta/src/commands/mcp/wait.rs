//! The tool `wait`, which lasts until a run asks something or ends.

use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::waits::LONG_WAIT;
use atta_flow::view::RunView;
use atta_text::english;
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use serde_json::{Value, from_value, json};

use super::arguments::Wait;
use crate::args::Global;
use crate::client::Client;
use crate::follow::Poller;
use crate::local::Need;

const LONGEST_SECONDS: u64 = 3600;
/// Many clients give up on a silent call after a minute.
const SILENT_SECONDS: u64 = 50;

/// Returns the run as it is when it halts, or when the time is over.
pub async fn call(global: &Global, arguments: Value, context: &RequestContext<RoleServer>) -> Result<Value> {
    let (Wait { run, seconds }, token) = (from_value(arguments)?, context.meta.get_progress_token());
    let usual = if token.is_some() { LONGEST_SECONDS } else { SILENT_SECONDS };
    let deadline = Instant::now() + Duration::from_secs(seconds.unwrap_or(usual).min(LONGEST_SECONDS));
    let mut client = Client::connect(global, Need::AnyWorker).await?;
    let (mut journal, mut poller) = (client.find(&run).await?, Poller::default());
    let (mut told, mut told_at, mut count) = (String::new(), Instant::now(), 0.0);
    loop {
        let run = journal.run()?;
        if run.status.halt().is_some() || Instant::now() >= deadline || context.ct.is_cancelled() {
            return Ok(json!(RunView::of(run)));
        }
        let waits_for = run.status.sleep().map(|sleep| &sleep.message);
        let message = english!("mcp.progress", id = run.header.id, step = run.step(), waits_for);
        if let Some(token) = token.as_ref().filter(|_| message != told || told_at.elapsed() >= LONG_WAIT) {
            (told, told_at, count) = (message.clone(), Instant::now(), count + 1.0);
            context
                .peer
                .notify_progress(ProgressNotificationParam::new(token.clone(), count).with_message(message))
                .await?;
        }
        poller.wait(&mut client).await?;
        // The broker may be unreachable for a moment, and the poller knows when to give up.
        if let Err(error) = client.bus.catch_up(&mut journal).await
            && error.is::<atta_wire::Problem>()
        {
            return Err(error);
        }
    }
}
