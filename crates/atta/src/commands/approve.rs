use anyhow::Result;
use atta_wire::Approve;
use atta_wire::command::Action;

use crate::args::{Global, RunArg};
use crate::client::Client;
use crate::continue_run::ContinueArgs;
use crate::exit::Exit;
use crate::local::Need;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    id: RunArg,
    /// One of the run's choices, if it has several
    #[arg(long)]
    choice: Option<String>,
    /// A remark for the later roles, or with `--choice edit` the comment to post
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    #[command(flatten)]
    next: ContinueArgs,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::OwnWorker).await?;
    let journal = client.find(&args.id.run).await?;
    let approve = Approve { choice: args.choice.unwrap_or_default(), text: args.text.unwrap_or_default() };
    args.next.send(client, journal, Action::Approve(approve), global).await
}
