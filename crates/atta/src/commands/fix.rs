use anyhow::Result;
use atta_bus::random_id;
use atta_flow::features::investigation::{case, fix_task};
use atta_wire::{Problem, State};

use super::run::{describe, launch};
use super::{Global, Which};
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::Detach;
use crate::local::Need;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Check the plan, the settings and the flow, and start nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    detach: Detach,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::Act).await?;
    let (run, intake) = (client.find(&args.which.run).await?.run, client.intake().await);
    let refuse = |what: &str, hint: &str| Problem::new(format!("run {} {what}", run.id), hint);
    let case = case(&run).ok_or_else(|| refuse("is no investigation", "`atta investigate` starts one"))?;
    if run.state() != State::Done
        || (case.dry_run && case.ticket.is_some())
        || run.replies.last().is_some_and(|reply| reply.choice == "none")
    {
        return Err(refuse("has no approved report", "approve it first, with the choice post, edit or attach").into());
    }
    let (task, id) = match &case.ticket {
        Some(ticket) => intake.ticket(&ticket.url).await.map(|(read, id)| (read.task.unwrap_or_default(), id))?,
        None => (run.task.clone(), random_id(10)),
    };
    let task = fix_task(&run, task).ok_or_else(|| refuse("has no fix plan", "its report says what to do next"))?;
    let (started, release) =
        intake.draft(id, task, client.config()?.tracker.flow.as_deref().unwrap_or("resolve"), "").await?;
    if args.dry_run {
        return Ok(describe(started, global));
    }
    launch(client, started, &release, &args.detach, global).await
}
