use anyhow::Result;
use atta_bus::random_id;
use atta_flow::features::learning::FLOW;
use atta_text::english;
use atta_wire::{Gather, query};
use serde_json::Value;

use super::run::{describe, launch};
use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::Detach;
use crate::local::Need;
use crate::output::{print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Also read the reviews of the repository's latest N pull requests, whoever opened them
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "100", value_parser = clap::value_parser!(u32).range(1..=1000))]
    from_history: Option<u32>,
    /// Read the comments, and call no model
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    detach: Detach,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::OwnWorker).await?;
    let repo_client = client.repo_client().await;
    let read = repo_client.read_task(query::Kind::Gather(Gather { history: args.from_history.unwrap_or(0) })).await?;
    let Some(task) = read.task else {
        match global.json {
            true => print_json(&Value::Null),
            false => print(&english!("cli.nothing_to_learn", notes = read.notes.join(", "))),
        }
        return Ok(Exit::Done);
    };
    let (mut started, release) = repo_client.draft(random_id(10), task, FLOW, "").await?;
    started.notes.extend(read.notes.into_iter().map(Into::into));
    if args.dry_run {
        return Ok(describe(started, global));
    }
    launch(client, started, &release, &args.detach, global).await
}
