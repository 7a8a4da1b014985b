use anyhow::Result;
use atta_bus::random_id;
use atta_flow::features::investigation::fix_task;
use atta_text::english;
use atta_wire::{Problem, State};

use super::run::{describe, launch};
use crate::args::{Global, RunArg};
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::Detach;
use crate::local::Need;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    id: RunArg,
    /// Check the plan, the settings and the flow, and start nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    detach: Detach,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::OwnWorker).await?;
    let (run, repo_client) = (client.find(&args.id.run).await?.into_run()?, client.repo_client().await);
    let refuse = |what: &str, hint: &str| Problem::new(format!("run {} {what}", run.header.id), hint);
    let case = run
        .task()
        .bug_report()
        .ok_or_else(|| refuse(&english!("cli.not_an_investigation"), &english!("cli.not_an_investigation_hint")))?;
    if run.state() != State::Done || (case.dry_run && case.ticket.is_some()) || run.dialogue.last_chose("none") {
        return Err(refuse(&english!("cli.no_approved_report"), &english!("cli.no_approved_report_hint")).into());
    }
    let (task, id) = match &case.ticket {
        Some(ticket) => {
            repo_client.read_free_ticket(&ticket.url).await.map(|(read, id)| (read.task.unwrap_or_default(), id))?
        }
        None => (run.task().clone(), random_id(10)),
    };
    let task =
        fix_task(&run, task).ok_or_else(|| refuse(&english!("cli.no_fix_plan"), &english!("cli.no_fix_plan_hint")))?;
    let (started, release) =
        repo_client.draft(id, task, atta_client::ticket_flow(&client.settings().await?), "").await?;
    if args.dry_run {
        return Ok(describe(started, global));
    }
    launch(client, started, &release, &args.detach, global).await
}
