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
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    next: ContinueArgs,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::OwnWorker).await?;
    let journal = client.find(&args.id.run).await?;
    args.next.send(client, journal, Action::Answer(Answer { text: args.text }), global).await
}
