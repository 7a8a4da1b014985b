use anyhow::Result;
use atta_wire::Approve;
use atta_wire::command::Action;

use super::{Global, Which};
use crate::carry::Carry;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// One of the run's choices, if it has several
    #[arg(long)]
    choice: Option<String>,
    /// A remark for the later roles, or with `--choice edit` the comment to post
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    #[command(flatten)]
    carry: Carry,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::Act).await?;
    let journal = client.find(&args.which.run).await?;
    let approve = Approve { choice: args.choice.unwrap_or_default(), text: args.text.unwrap_or_default() };
    args.carry.on(client, journal, Action::Approve(approve), global).await
}
