use anyhow::Result;
use atta_bus::random_id;
use atta_wire::command::Action;
use atta_wire::{Comment, Revision};

use crate::args::{Global, RunArg};
use crate::client::Client;
use crate::continue_run::ContinueArgs;
use crate::exit::Exit;
use crate::local::Need;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    id: RunArg,
    /// What to change
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Run only these roles; the checks always run [default: atta chooses the reviewers, and says why]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    roles: Vec<String>,
    #[command(flatten)]
    next: ContinueArgs,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::OwnWorker).await?;
    let (journal, author) = (client.find(&args.id.run).await?, client.person().await);
    let comment = args.message.map(|text| Comment { id: random_id(16), author, text, ..Comment::default() });
    let roles = args.roles.iter().map(|role| role.trim().to_lowercase()).collect();
    args.next.send(client, journal, Action::Revise(Revision { comments: Vec::from_iter(comment), roles }), global).await
}
