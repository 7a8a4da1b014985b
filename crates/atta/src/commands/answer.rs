use anyhow::Result;
use atta_wire::Answer;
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
    /// The answer; this role and all later ones see it
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    carry: Carry,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::Act).await?;
    let journal = client.find(&args.which.run).await?;
    args.carry.on(client, journal, Action::Answer(Answer { text: args.text }), global).await
}
