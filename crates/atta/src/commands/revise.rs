use anyhow::Result;
use atta_bus::random_id;
use atta_wire::command::Action;
use atta_wire::{Remark, Revision};

use super::{Global, Which};
use crate::carry::Carry;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// What to change
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Only these roles play; the checks always run [default: atta chooses the reviewers, and says why]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    roles: Vec<String>,
    #[command(flatten)]
    carry: Carry,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::Act).await?;
    let (journal, author) = (client.find(&args.which.run).await?, client.person().await);
    let remark = args.message.map(|text| Remark { id: random_id(16), author, text, ..Remark::default() });
    let roles = args.roles.iter().map(|role| role.trim().to_lowercase()).collect();
    args.carry.on(client, journal, Action::Revise(Revision { remarks: Vec::from_iter(remark), roles }), global).await
}
