use anyhow::Result;
use atta_wire::Answer;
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
    /// The answer; this role and all later ones see it
    #[arg(allow_hyphen_values = true, required_unless_present = "message")]
    text: Option<String>,
    /// The answer, as `revise` takes its text
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "text")]
    message: Option<String>,
    #[command(flatten)]
    next: ContinueArgs,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::OwnWorker).await?;
    let journal = client.find(&args.id.run).await?;
    args.next
        .send(client, journal, Action::Answer(Answer { text: args.text.or(args.message).unwrap_or_default() }), global)
        .await
}
